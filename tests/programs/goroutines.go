// Spends its time in main.spin, under main.middle, on a goroutine.
package main

import "runtime"

//go:noinline
func spin(x int) int { return x*x%7 + 1 }

//go:noinline
func middle(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum += spin(i)
	}
	return sum
}

//go:noinline
func worker(done chan int) {
	for i := 0; i < 100; i++ {
		runtime.GC() // much of it runs on the thread's own stack
	}
	done <- middle(60000000)
}

func main() {
	done := make(chan int)
	go worker(done)
	<-done
}
