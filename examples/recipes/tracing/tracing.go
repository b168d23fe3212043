// Package tracing makes an OpenTelemetry span of each call. It is a recipe to copy.
//
// A sold-out sale can refuse millions of calls a second, so sample the requests. Saves have no caller's context: to follow
// an order into the sink, put the trace ID in its Metadata.
package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/seckill/seckill"
)

// OnCall returns a function for [seckill.Hooks]. The hook runs as a call ends, so its span is
// dated back to the call's start.
func OnCall(tracer trace.Tracer) func(context.Context, seckill.Event) {
	return func(ctx context.Context, e seckill.Event) {
		end, code := time.Now(), seckill.ErrorCode(e.Err)
		_, span := tracer.Start(ctx, "seckill."+e.Op, trace.WithTimestamp(end.Add(-e.Duration)))
		defer span.End(trace.WithTimestamp(end))

		span.SetAttributes(attribute.String("seckill.code", code))
		if e.SaleID != "" {
			span.SetAttributes(attribute.String("seckill.sale_id", e.SaleID))
		}
		if e.UserID != "" {
			span.SetAttributes(attribute.String("user.id", e.UserID))
		}
		if e.OrderID != 0 { // as text, since a JavaScript number would round it
			span.SetAttributes(attribute.String("seckill.order_id", e.OrderID.String()))
		}
		switch code { // a refusal, such as "out_of_stock", is an answer and no fault
		case "outcome_unknown", "timeout", "overloaded", "sale_damaged", "internal":
			span.SetStatus(codes.Error, e.Err.Error())
		}
	}
}
