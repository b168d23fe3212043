package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/seckill/seckill/cmd/seckillctl/internal/redisurl"
)

// target returns the Redis that the flags and the environment name.
func (a *app) target() (redisurl.Target, error) {
	text := cmp.Or(a.flags.redisURL, a.getenv(envRedisURL))
	if strings.TrimSpace(text) == "" {
		return redisurl.Target{}, badInput("name a Redis with -redis or $%s, such as redis://127.0.0.1:6379", envRedisURL)
	}
	target, err := redisurl.Parse(text)
	if err != nil {
		return target, badInput("%w", err)
	}
	options := &target.Options
	a.secrets = append(a.secrets, options.Password, options.Sentinel.Password)
	options.Dialer.Timeout = cmp.Or(options.Dialer.Timeout, a.flags.timeout)
	return target, addCertificates(options.TLSConfig, &a.flags)
}

// addCertificates applies the TLS flags. config is nil for a URL without TLS.
func addCertificates(config *tls.Config, f *flags) error {
	if config == nil {
		if f.caFile+f.certFile+f.keyFile+f.serverName != "" {
			return badInput("-cacert, -cert, -key and -server-name need a URL that starts with rediss://")
		}
		return nil
	}
	config.ServerName = f.serverName
	if f.caFile != "" {
		pem, err := os.ReadFile(f.caFile)
		if err != nil {
			return badInput("-cacert: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return badInput("-cacert: %s holds no PEM certificate", f.caFile)
		}
	}
	if f.certFile != "" || f.keyFile != "" {
		pair, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return badInput("-cert and -key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return nil
}

// secrets are texts that no message may show. A message can quote a misplaced
// argument, and a server's error the login that it refused.
type secrets []string

// addURLs adds the arguments that may be a URL with a password.
func (s *secrets) addURLs(args []string) {
	for _, arg := range args {
		if _, rest, isURL := strings.Cut(arg, "://"); isURL && strings.ContainsAny(rest, "@?") {
			// Package flag quotes a word only up to its first "=".
			beforeEquals, _, _ := strings.Cut(rest, "=")
			*s = append(*s, rest, beforeEquals)
		}
	}
}

func (s secrets) hide(message string) string {
	longestFirst := slices.SortedFunc(slices.Values(s), func(a, b string) int { return len(b) - len(a) })
	for _, secret := range longestFirst {
		if secret != "" {
			quoted := strconv.Quote(secret)
			message = strings.NewReplacer(secret, "***", quoted[1:len(quoted)-1], "***").Replace(message)
		}
	}
	return message
}
