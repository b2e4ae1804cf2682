// Results of several types. Each function is called once, with 2.
package main

type item struct{ id, count int }

//go:noinline
func narrow(n int32) int32 { return -n }

//go:noinline
func checked(n int) (int, error) { return -n, nil }

//go:noinline
func made(n int) *item { return &item{1, n} }

//go:noinline
func half(n int) float64 { return float64(n) / 2 }

var sink float64

func main() {
	n, _ := checked(2)
	sink = float64(int(narrow(2))+n+made(2).count) + half(2)
}
