package world

import (
	"fmt"
	"slices"
	"strings"

	"github.com/seckill/seckill/internal/testing/testenv"
)

// Snapshot returns all data but the bookkeeping that idle instances and refused calls also write. Each field of a
// partition's state is an entry of its own, under the key, a space and the field.
func (w *World) Snapshot() map[string]string {
	w.T.Helper()
	data := map[string]string{}
	var others []string
	for _, key := range w.Redis.Keys() {
		switch _, name := testenv.SplitKey(key); name + " " + w.Redis.Text("TYPE", key) {
		case "state hash":
			fields, _ := w.Redis.Do("HGETALL", key).AsStrMap()
			for field, value := range fields {
				if words := strings.Fields(value); field == "h" && len(words) == 5 {
					value = strings.Join(slices.Delete(words, 3, 4), " ") // a purchase that loses may use up a tick
				}
				if !isBookkeeping(field) {
					data[key+" "+field] = value
				}
			}
		case "due zset":
			jobs, _ := w.Redis.Do("ZRANGE", key, "0", "-1").AsStrSlice()
			jobs = slices.DeleteFunc(jobs, func(job string) bool { return strings.HasPrefix(job, "I") }) // an instance's
			data[key] = fmt.Sprintf("%q", jobs)
		default:
			others = append(others, key)
		}
	}
	for key, content := range w.Redis.Contents(others...) {
		data[key] = content
	}
	return data
}

// isBookkeeping picks the fields of receipts, of instances, of the roll and of leases.
func isBookkeeping(field string) bool {
	return strings.HasPrefix(field, "r") || strings.HasPrefix(field, "i") || slices.Contains([]string{
		"#roll", "#answers", "#progress", "#pruned", "#sink", "#worker", "#retrier", "#retry_cursor",
	}, field)
}

// DataSize returns about how many bytes the [World.Snapshot] has, without the keys' names.
func (w *World) DataSize() (bytes int) {
	for name, content := range w.Snapshot() {
		_, field, _ := strings.Cut(name, " ")
		bytes += len(field) + len(content)
	}
	return bytes
}
