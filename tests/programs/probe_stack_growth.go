// Recursion that makes the runtime move the stack, which a replaced return address does not survive.
package main

import "fmt"

type walker struct{ steps int }

//go:noinline
func (w *walker) descend(depth int) int {
	var padding [64]int
	padding[depth%64] = depth
	w.steps++
	if depth == 0 {
		return 0
	}
	return w.descend(depth-1) + padding[depth%64] - depth + 1
}

func main() {
	fmt.Println(new(walker).descend(999))
}
