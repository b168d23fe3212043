// Package redisurl reads a Redis URL, and connects to it.
package redisurl

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"
)

// A Target is a Redis to connect to. It is left to rueidis to tell a cluster from a single server.
type Target struct {
	Options rueidis.ClientOption
	// loneLogin means that the URL has one word before its "@", which was taken for the password.
	loneLogin bool
}

var (
	schemes    = []string{"redis", "rediss", "valkey", "valkeys", "unix"}
	parameters = []string{
		"addr", "client_cache", "client_name", "db", "dial_timeout", "master_set", "max_retries", "protocol",
		"sentinel_password", "sentinel_username", "skip_verify", "write_timeout",
	}
	hostAndPort = regexp.MustCompile(`^([\w.-]*|\[[^\]]+\]):\d+([/?][^@]*)?$`)

	errMalformed = errors.New("the Redis URL is not like redis://user:password@host:6379/0; " +
		"in a password, write / ? # % & + as %2F %3F %23 %25 %26 %2B")
)

// Parse reads a URL, or a host and port. It refuses what rueidis would pass over in silence. The
// parsers' errors quote the URL with its password, so they are not passed on.
func Parse(text string) (Target, error) {
	u, err := parseURL(strings.TrimSpace(text))
	if err != nil {
		return Target{}, err
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Target{}, errMalformed
	}
	if err := checkParameters(u, query); err != nil {
		return Target{}, err
	}
	for i, addr := range query["addr"] {
		query["addr"][i] = withPort(addr)
	}
	u.RawQuery = query.Encode()
	options, err := rueidis.ParseURL(u.String())
	if err != nil {
		return Target{}, explainValue(err)
	}

	if options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // each node is checked against its own name, not the first host's
	}
	options.DisableCache = true // miniredis and some managed services have no client tracking
	options.Sentinel.Username = query.Get("sentinel_username")
	options.Sentinel.Password = query.Get("sentinel_password")
	target := Target{Options: options}
	_, hasPassword := u.User.Password()
	if options.Username != "" && !hasPassword {
		target.Options.Username, target.Options.Password, target.loneLogin = "", options.Username, true
	}
	return target, nil
}

func parseURL(text string) (*url.URL, error) {
	if hostAndPort.MatchString(text) {
		text = "redis://" + text
	}
	scheme, rest, _ := strings.Cut(text, ":")
	switch {
	case strings.HasPrefix(text, `"`), strings.HasPrefix(text, "'"):
		return nil, errors.New("the Redis URL has quotes around it; take them off")
	case !slices.Contains(schemes, strings.ToLower(scheme)) || !strings.HasPrefix(rest, "/"):
		return nil, errors.New("the Redis URL must start with redis://, rediss:// or unix://, or be a host:port")
	}
	u, err := url.Parse(text)
	hosts, _, _ := strings.Cut(rest[strings.LastIndex(rest, "@")+1:], "?")
	switch {
	case strings.Contains(hosts, ",") && scheme != "unix":
		return nil, errors.New("the Redis URL lists hosts with commas; write redis://host1:6379?addr=host2:6379")
	// A bare / ? or # ends a password early, and its start is then taken for a port.
	case err != nil, u.Fragment != "", strings.Contains(u.EscapedPath()+u.RawQuery, "@"):
		return nil, errMalformed
	}
	u.Path = strings.TrimSuffix(u.Path, "/")
	return u, nil
}

func checkParameters(u *url.URL, query url.Values) error {
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case slices.Contains([]string{"ssl", "tls"}, strings.ToLower(name)):
			return fmt.Errorf("the Redis URL cannot have the parameter %s; for TLS, start it with rediss://", name)
		case !slices.Contains(parameters, name):
			shown := " " + strconv.Quote(name)
			if query.Has("sentinel_password") {
				shown = "" // it may be the end of that password, after a bare &
			}
			return fmt.Errorf("the Redis URL has an unknown parameter%s; it may have %s", shown, strings.Join(parameters, ", "))
		case name != "addr" && len(slices.Compact(query[name])) > 1:
			return fmt.Errorf("the Redis URL has two values of %s", name)
		}
	}
	switch {
	case query.Has("skip_verify") && u.Scheme != "rediss" && u.Scheme != "valkeys":
		return errors.New("skip_verify needs a Redis URL that starts with rediss://")
	case query.Has("protocol") && query.Get("protocol") != "2" && query.Get("protocol") != "3":
		return errors.New("the protocol of the Redis URL must be 2 or 3")
	case query.Has("db") && u.Scheme != "unix" && u.Path != "" && u.Path != "/"+query.Get("db"):
		return errors.New("the Redis URL names one database after its / and another in db")
	case slices.ContainsFunc(query["addr"], func(addr string) bool { return addr == "" || strings.ContainsAny(addr, ",/ ") }):
		return errors.New("each addr of the Redis URL must be one host:port")
	}
	return nil
}

// withPort completes a lone host, in whose place rueidis would put the URL's first.
func withPort(addr string) string {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return net.JoinHostPort(strings.Trim(addr, "[]"), "6379")
	}
	return addr
}

// explainValue keeps the part of rueidis's error that names a setting, and drops its value.
func explainValue(err error) error {
	setting, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "redis: invalid "), ":")
	return fmt.Errorf("the Redis URL has an invalid %s; want the likes of redis://host:6379/0?dial_timeout=5s", setting)
}
