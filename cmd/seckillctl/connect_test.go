package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
)

func bareRedis(t *testing.T) (terminal, *miniredis.Miniredis) {
	return terminal{t: t, env: map[string]string{}}, miniredis.RunT(t)
}

func TestPasswordIsNeverPrinted(t *testing.T) {
	t.Parallel()
	f, redis := bareRedis(t)
	redis.RequireUserAuth("ops", "right/pw")
	addr := redis.Addr()
	f.run(exitOK, "list", "-redis", "redis://ops:right%2Fpw@"+addr+"/")

	refusing := miniredis.RunT(t)
	refusing.SetError("ERR the login hunter2 is refused")

	// Each line fails before it connects, or reaches only the test's servers.
	wrong := "redis://ops:hunter2@" + addr
	for _, test := range []struct {
		exit int
		args []string
	}{
		{exitFailed, []string{"list", "-redis", wrong}},
		{exitFailed, []string{"list", "-redis", wrong, "-json"}},
		{exitFailed, []string{"list", "-redis", "redis://:hunter2@" + refusing.Addr()}},
		{exitBadInput, []string{"list", "-redis", wrong + "/db"}},
		{exitBadInput, []string{"list", "-redis", "redis://ops:hunter2"}},
		{exitBadInput, []string{"list", "-redis", "redis://ops:%hunter2@" + addr}},
		{exitBadInput, []string{"list", "-redis", "redis://ops:hunter2/x@" + addr}},
		{exitBadInput, []string{"list", "-redis", "redis://" + addr + "/hunter2@" + addr}},
		{exitBadInput, []string{"list", "-redis", "redis://" + addr + "#hunter2@" + addr}},
		{exitBadInput, []string{"list", "-redis", "redis://" + addr + "?hunter2@" + addr}},
		{exitBadInput, []string{"list", "-redis", "hunter2:hunter2@" + addr}},
		{exitBadInput, []string{"list", "-redis", "http://ops:hunter2@" + addr}},
		{exitBadInput, []string{wrong, "list"}},
		{exitBadInput, []string{"redis://ops:\"hunter2\t@" + addr, "list"}},
		{exitBadInput, []string{"list", "-timeout", wrong}},
		{exitBadInput, []string{"list", "-redis:redis://ops:hunter2=@" + addr}},
		{exitOK, []string{"-h", "-redis", wrong}},
	} {
		f.env[envRedisURL] = wrong
		if r := f.run(test.exit, test.args...); strings.Contains(r.stdout+r.stderr, "hunter2") {
			t.Errorf("seckillctl %q prints the password: %+v", test.args, r)
		}
	}
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	certPEM, keyPEM := selfSigned(t, "127.0.0.1")
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	must(t, err)
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	redis, err := miniredis.RunTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert})
	must(t, err)
	t.Cleanup(redis.Close)

	term := terminal{t: t, env: map[string]string{envRedisURL: "rediss://" + redis.Addr()}}
	cert, key := writeFile(t, string(certPEM)), writeFile(t, string(keyPEM))
	term.run(exitOK, "list", "-cacert", cert, "-cert", cert, "-key", key)
	term.run(exitFailed, "list", "-cacert", cert)
	contains(t, term.run(exitFailed, "list", "-cert", cert, "-key", key).stderr, "certificate")
	contains(t, term.run(exitBadInput, "list", "-cacert", key).stderr, "no PEM certificate")
	contains(t, term.run(exitFailed, "list", "-redis", "redis://"+redis.Addr()).stderr, "rediss:// with TLS")
}

// tlsRedis starts a server whose certificate has one name.
func tlsRedis(t *testing.T, name string) (port, certFile string) {
	certPEM, keyPEM := selfSigned(t, name)
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	must(t, err)
	redis, err := miniredis.RunTLS(&tls.Config{Certificates: []tls.Certificate{pair}})
	must(t, err)
	t.Cleanup(redis.Close)
	return redis.Port(), writeFile(t, string(certPEM))
}

func TestEachNodeIsCheckedAgainstItsOwnName(t *testing.T) {
	t.Parallel()
	term := terminal{t: t}
	named, namedCert := tlsRedis(t, "localhost")
	numbered, numberedCert := tlsRedis(t, "127.0.0.1")

	// The first host is not trusted, so only the second can answer.
	term.run(exitOK, "list", "-cacert", numberedCert, "-redis", "rediss://localhost:"+named+"?addr=127.0.0.1:"+numbered)

	list := []string{"list", "-cacert", namedCert, "-redis", "rediss://127.0.0.1:" + named}
	contains(t, term.run(exitFailed, list...).stderr, "certificate for 127.0.0.1", "-server-name")
	term.run(exitOK, append(list, "-server-name", "localhost")...)
}

func selfSigned(t *testing.T, name string) (certPEM, keyPEM []byte) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{name}}
	if ip := net.ParseIP(name); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
}

func TestLoginOfOneWordIsThePassword(t *testing.T) {
	t.Parallel()
	f, redis := bareRedis(t)
	f.run(exitOK, "list", "-redis", redis.Addr())
	redis.RequireAuth("hunter2")
	f.run(exitOK, "list", "-redis", "redis://hunter2@"+redis.Addr()+"\r")
	contains(t, f.run(exitFailed, "list", "-redis", "redis://hunter3@"+redis.Addr()).stderr, "WRONGPASS")
}
