// Package model has what the library's parts share: orders, IDs, settings, places, their limits, the errors, and
// how each is written down. It never talks to Redis. docs/architecture.md describes the storage format.
package model
