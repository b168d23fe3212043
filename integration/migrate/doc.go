// Package migrate checks that New converts what release 2's own code has stored.
//
// The tests build the program in ./host against release 2, which they take from the git history. Under the build tag
// "full" there is also a report on a million orders:
//
//	go test -tags full -run TestMillionOrders -v ./migrate
package migrate
