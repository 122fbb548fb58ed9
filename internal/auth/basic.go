package auth

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"golang.org/x/crypto/bcrypt"

	"github.com/ingot-metal/ingot/internal/model"
)

// Basic checks HTTP basic logins against an htpasswd file.
type Basic struct {
	hashes map[string][]byte
	// proven holds a digest of each user's password once bcrypt has accepted it.
	proven sync.Map
}

// LoadBasic reads an htpasswd file whose hashes are bcrypt.
func LoadBasic(path string) (*Basic, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read [DEFAULT]http_basic_auth_user_file: %w", err)
	}
	b := &Basic{hashes: map[string][]byte{}}
	for i, line := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, hash, _ := strings.Cut(line, ":")
		if _, err := bcrypt.Cost([]byte(hash)); err != nil {
			return nil, fmt.Errorf("%s: line %d is not a user with a bcrypt hash, as `htpasswd -B` writes it", path, i+1)
		}
		b.hashes[user] = []byte(hash)
	}
	if len(b.hashes) == 0 {
		return nil, fmt.Errorf("%s has no users", path)
	}
	return b, nil
}

// Authenticate implements Authenticator.
func (b *Basic) Authenticate(r *http.Request) (model.Actor, error) {
	user, password, _ := r.BasicAuth()
	hash, known := b.hashes[user]
	digest := sha256.Sum256([]byte(string(hash) + password))
	if proven, _ := b.proven.Load(user); proven != digest {
		if !known || bcrypt.CompareHashAndPassword(hash, []byte(password)) != nil {
			return model.Actor{}, ErrNoLogin
		}
		b.proven.Store(user, digest)
	}
	_, err := Anyone{}.Authenticate(r)
	return model.Actor{User: user}, err
}
