package redisurl

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/rueidis"
)

// Connect returns a client, which the caller closes.
func (t Target) Connect() (rueidis.Client, error) {
	options := t.Options
	options.Sentinel.Dialer, options.Sentinel.TLSConfig = options.Dialer, options.TLSConfig
	options.InitAddress = slices.Clone(options.InitAddress) // rueidis may reorder them
	client, err := rueidis.NewClient(options)
	if err != nil && t.loneLogin && strings.Contains(err.Error(), "WRONGPASS") {
		// The word may also be the name of a user who needs no password.
		options.Username, options.Password = options.Password, ""
		client, err = rueidis.NewClient(options)
	}
	if err != nil {
		return nil, withAdvice(fmt.Errorf("connect to Redis at %s: %w", strings.Join(t.Options.InitAddress, ", "), err))
	}
	return client, nil
}

// Explain adds advice to the error of a client's first commands, if the URL may be its cause.
func Explain(err error) error {
	// A sentinel knows few commands, and the other nodes of a cluster are dialled only now.
	if strings.Contains(err.Error(), "unknown command") || errors.As(err, new(x509.HostnameError)) {
		return withAdvice(err)
	}
	return err
}

// withAdvice says what a URL must have, since a server that it does not fit gives errors such as EOF.
func withAdvice(err error) error {
	if errors.As(err, new(x509.HostnameError)) {
		return fmt.Errorf("%w; if the nodes share one name in their certificates, give it as -server-name", err)
	}
	return fmt.Errorf("%w; the URL must fit the server: rediss:// with TLS and redis:// without, "+
		"and for a sentinel alone ?master_set=NAME, with the name of its primary", err)
}
