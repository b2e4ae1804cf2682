// Passes strings whose bytes go on past their length, in registers and on the stack.
package main

import (
	"strings"
)

type request struct {
	method string
	size   int
}

var sink int
var greeting = "hello, world"[:5]

//go:noinline
func route(path string, body []byte, r *request) string {
	sink += len(path) + len(body) + r.size
	return path[:2]
}

// An array of two is never passed in registers.
//
//go:noinline
func pair(both [2]string) { sink += len(both[0]) + len(both[1]) }

// The numbers use up the registers.
//
//go:noinline
func stacked(a, b, c, d, e, f, g, h int, path string) { sink += len(path) }

func main() {
	endless := strings.Repeat("/users", 4000) + greeting
	sink += len(route(endless[:6], []byte("body and more")[:4], &request{"GET", 7}))
	pair([2]string{endless[:1], endless[1:4]})
	stacked(1, 2, 3, 4, 5, 6, 7, 8, endless[:3])
}
