// Forty calls at once, of which the odd ones outgrow their stacks. Like timed_spans.c, it writes "bounds".
package main

import (
	"fmt"
	"os"
	"sync"
	"time"
)

var inside, outside [40]time.Duration

//go:noinline
func dig(depth int) byte {
	var room [1024]byte
	room[depth] = 1
	if depth > 0 {
		room[0] = dig(depth - 1)
	}
	return room[depth/2]
}

//go:noinline
func serve(n int) int {
	start := time.Now()
	dig(n % 2 * 200)
	time.Sleep(time.Duration(n+1) * time.Millisecond)
	inside[n] = time.Since(start)
	return n % 2
}

func main() {
	var running sync.WaitGroup
	running.Add(len(inside))
	for n := range inside {
		go func(n int) {
			start := time.Now()
			serve(n)
			outside[n] = time.Since(start)
			running.Done()
		}(n)
	}
	running.Wait()
	bounds, _ := os.Create("bounds")
	for n := range inside {
		fmt.Fprintln(bounds, n, int64(inside[n]), int64(outside[n]))
	}
}
