package auth

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/bcrypt"
	"golang.org/x/sync/semaphore"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/server/auth/policy"
	"github.com/ingot-metal/ingot/internal/sys/reload"
)

// Basic checks HTTP basic logins against an htpasswd file, which it reads
// again whenever it changes.
type Basic struct {
	file *reload.Files[*users]
	// callers is nil if every user is an admin.
	callers map[string]*policy.Caller
	// hashing keeps wrong passwords from taking every core.
	hashing *semaphore.Weighted
	compare func(hash, password []byte) error
}

type users struct {
	hashes map[string][]byte
	// decoy makes an unknown user cost as much time as a known one.
	decoy []byte
	// proven holds a digest of each password that bcrypt has accepted.
	proven sync.Map
}

// LoadBasic reads an htpasswd file whose hashes are bcrypt. roles maps a user
// to "role" or "role@project".
func LoadBasic(path string, roles map[string]string) (*Basic, error) {
	b := &Basic{hashing: semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2))), compare: bcrypt.CompareHashAndPassword}
	known := []string{"admin", "manager", "member", "reader", "service"}
	for user, grant := range roles {
		role, project, scoped := strings.Cut(grant, "@")
		if role = strings.ToLower(role); !slices.Contains(known, role) || (scoped && project == "") {
			return nil, fmt.Errorf("[ingot]user_roles: %s has %q, which is not ROLE or ROLE@PROJECT with one of the roles %s", user, grant, model.Join(known))
		}
		if b.callers == nil {
			b.callers = map[string]*policy.Caller{}
		}
		b.callers[user] = &policy.Caller{User: user, Project: project, Roles: []string{role}, ServiceProject: "service"}
	}
	var err error
	b.file, err = reload.New(func() (*users, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("cannot read [DEFAULT]http_basic_auth_user_file: %w", err)
		}
		u, err := parseUsers(string(data))
		if err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return u, err
	}, path)
	return b, err
}

func parseUsers(text string) (*users, error) {
	u := &users{hashes: map[string][]byte{}}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, hash, _ := strings.Cut(line, ":")
		if _, err := bcrypt.Cost([]byte(hash)); err != nil || user == "" {
			return nil, fmt.Errorf("line %d is not a user with a bcrypt hash, as `htpasswd -B` writes it", i+1)
		}
		u.hashes[user], u.decoy = []byte(hash), []byte(hash)
	}
	return u, nil
}

// Authenticate implements Authenticator. While the file is broken, nobody gets in.
func (b *Basic) Authenticate(r *http.Request) (*policy.Caller, error) {
	user, password, given := r.BasicAuth()
	if !given {
		return nil, ErrNoLogin
	}
	u, _, err := b.file.Get()
	if err != nil {
		return nil, err
	}
	hash, known := u.hashes[user]
	digest := sha256.Sum256([]byte(string(hash) + password))
	if proven, _ := u.proven.Load(user); proven != digest {
		if err := b.hashing.Acquire(r.Context(), 1); err != nil {
			return nil, err
		}
		defer b.hashing.Release(1)
		if !known {
			hash = u.decoy
		}
		if b.compare(hash, []byte(password)) != nil || !known {
			return nil, ErrNoLogin
		}
		u.proven.Store(user, digest)
	}
	caller := b.callers[user]
	switch {
	case b.callers == nil:
		caller = &policy.Caller{User: user, Roles: []string{"admin"}}
	case caller == nil:
		return nil, model.Forbidden.Errorf("The user %s has no role in [ingot]user_roles.", user)
	}
	return caller, sameSite(r)
}
