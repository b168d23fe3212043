package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
)

// setupCase comes first in every run.
var setupCase = benchCase{name: "setup", title: "Hardware and versions", measure: describeSetup}

func describeSetup(ctx context.Context, b *bench) (report, error) {
	info, err := b.redis.info(ctx)
	r := report{header: []string{"", "used"}}
	r.addRow("processor", fmt.Sprintf("%s, %d cores for the callers and all servers", processorName(), runtime.NumCPU()))
	r.addRow("memory", cmp.Or(info["total_system_memory_human"], "unknown"))
	r.addRow("system", runtime.GOOS+"/"+runtime.GOARCH)
	r.addRow("server", fmt.Sprintf("%s %s, %s", cmp.Or(info["server_name"], "redis"), cmp.Or(info["valkey_version"], info["redis_version"]), info["mem_allocator"]))
	r.addRow("Go", runtime.Version())
	r.addRow("clients", "rueidis "+moduleVersion("github.com/redis/rueidis"))
	r.addRow("rounds", fmt.Sprintf("%d of %v", b.rounds, b.roundLength))
	if b.scale != 1 {
		r.note = fmt.Sprintf("This is a trial run, with counts of orders multiplied by %v.", b.scale)
	}
	return r, err
}

func processorName() string {
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpuinfo); match != nil {
		return string(match[1])
	}
	return "unknown"
}

func moduleVersion(path string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return "unknown"
}
