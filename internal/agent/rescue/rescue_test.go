package rescue

import (
	"crypto/ed25519"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	dt "github.com/ingot-metal/ingot/internal/agent/disktest"
)

// These hashes of "Hello world!" agree with `openssl passwd`.
var vectors = []string{
	"$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5",
	"$6$saltstring$svn8UoSVapNtMuq1ukKS4tPQd8iKwSMHWjl/O817G3uBnIFNjnQJuesI68u4OTLiBFdcbYEdFCoEOfaS35inz1",
	"$5$rounds=10000$saltstringsaltst$3xv.VbSHBb41AL9AvLeujZkZRBAwqFMz2.opqey6IcA",
}

func TestHashes(t *testing.T) {
	for _, vector := range vectors {
		if hash, err := Hash(vector, true); err != nil || !matches(hash, []byte("Hello world!")) || matches(hash, []byte(vector)) {
			t.Errorf("%s: %v", vector, err)
		}
	}
	for _, bad := range []string{"", "hunter2", "$1$salt$hunter2", "$6" + vectors[0][2:]} {
		if _, err := Hash(bad, true); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func FuzzHash(f *testing.F) {
	f.Add(vectors[0])
	f.Fuzz(func(t *testing.T, hash string) {
		if _, err := Hash(hash, true); err == nil && !strings.Contains(hash, "rounds") && matches(hash, nil) {
			t.Error("the empty password matches")
		}
	})
}

func TestLogin(t *testing.T) {
	hash, err := Hash("right", false)
	dt.Must(t, err)
	_, key, err := ed25519.GenerateKey(nil)
	dt.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	dt.Must(t, err)
	defer listener.Close()
	dt.Must(t, Server{Hash: hash, HostKey: key, Shell: "/bin/sh", Home: t.TempDir(), Log: slog.New(slog.DiscardHandler)}.Start(listener))
	login := func(user, password string) (*ssh.Client, error) {
		return ssh.Dial("tcp", listener.Addr().String(), &ssh.ClientConfig{User: user, Auth: []ssh.AuthMethod{ssh.Password(password)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	}
	for user, password := range map[string]string{"rescue": "wrong", "root": "right"} {
		_, err := login(user, password)
		dt.WantError(t, err, "unable to authenticate")
	}
	client, err := login("rescue", "right")
	dt.Must(t, err)
	defer client.Close()
	session, err := client.NewSession()
	dt.Must(t, err)
	session.Stdin = strings.NewReader("piped")
	out, err := session.Output("cat; exit 3")
	if exit := (*ssh.ExitError)(nil); string(out) != "piped" || !errors.As(err, &exit) || exit.ExitStatus() != 3 {
		t.Errorf("got %q, %v", out, err)
	}
}
