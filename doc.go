// Package seckill runs flash sales on Redis without overselling or losing orders.
//
// One Lua script decides each purchase atomically and queues the order. [Seckiller.Buy] returns
// the order at once, and an [OrderSink] saves it in the background:
//
//	Buy ─ remembered refusal? ─ batch ─ seckill.lua ─▶ Order or error
//	                                        │
//	                                        ▼
//	                        Redis stream ─ worker ─▶ OrderSink
//
// Any number of instances, each a [Seckiller], may share a Redis, whose clock decides windows, deadlines
// and IDs. If it forgets writes, as in a failover, the instances put them back. "The host" is your program.
//
// The guides in docs/ each walk through one job, starting with docs/coupon-drop.md.
//
// # Beyond first come, first served
//
//   - With [Sale].PayWithin, an order expires unless [Seckiller.Confirm] records its payment.
//     [Seckiller.Extend] gives it more time.
//   - [Within] adds quotas to a purchase: sizes, tiers, or one for each phone.
//   - With [Sale].Line, users [Seckiller.Join] a draw that anyone can check, and then a waitlist.
//   - [Seckiller.UpdateSale] restocks, pauses and edits a running sale.
//   - [Seckiller.Import] takes over a sale that other code has been selling.
//
// # Errors
//
// Match errors with [errors.Is]. A write whose reply is lost is retried, and takes effect at most
// once. [ErrOutcomeUnknown] means that the write may stand; any other error means that it did not
// do what it was asked, and never will.
package seckill
