// Package faults breaks Redis, the network, the database and the library's own
// processes in the middle of a sale, and checks what docs/guarantees.md promises.
// It holds only tests.
//
// A rig is a deployment: Redis behind proxies, a database, and instances of the
// library in child processes. A round opens sales on it, runs traffic, injects
// one fault, and then judges every recorded call against Redis and SQL.
//
// Plain go test runs each kind of fault once, on Redis 7.0. The build tag "full"
// adds the other servers and deployments, and runs each on both numbers of
// partitions. The long run is:
//
//	go test -tags full ./faults -run TestFaults -long -v -timeout 45m
package faults
