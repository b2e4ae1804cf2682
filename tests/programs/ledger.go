package main

import "fmt"

type ledger struct{ sum uint64 }

//go:noinline
func (l *ledger) total(rounds uint64) {
	for i := uint64(0); i < rounds; i++ {
		l.sum = l.sum*31 ^ i
	}
}

func main() {
	var l ledger
	l.total(150000000)
	fmt.Println(l.sum)
}
