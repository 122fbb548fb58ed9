package rescue

import (
	"crypto/subtle"
	"errors"
	"regexp"

	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"
)

// maxPassword bounds the work of one login: SHA-crypt is quadratic in the length.
const maxPassword = 1024

// hashForm allows at most 9,999,999 rounds, for the same reason.
var hashForm = regexp.MustCompile(`^(\$[56]\$(?:rounds=[1-9]\d{3,6}\$)?[^$:\s=]{1,16})\$([./0-9A-Za-z]{43}|[./0-9A-Za-z]{86})$`)

// Hash returns the password in crypt(3) form, checking one that is said to be so already.
func Hash(password string, hashed bool) (string, error) {
	switch {
	case password == "" || len(password) > maxPassword:
		return "", errors.New("rescue_password must have 1 to 1024 bytes")
	case !hashed:
		return sha512_crypt.New().Generate([]byte(password), nil)
	}
	m := hashForm.FindStringSubmatch(password)
	if m == nil || (password[1] == '5') != (len(m[2]) == 43) {
		return "", errors.New("rescue_password is not a SHA-256 ($5$) or SHA-512 ($6$) crypt hash")
	}
	return password, nil
}

func matches(hash string, password []byte) bool {
	m := hashForm.FindStringSubmatch(hash)
	if m == nil || len(password) > maxPassword {
		return false
	}
	scheme := sha512_crypt.New()
	if hash[1] == '5' {
		scheme = sha256_crypt.New()
	}
	have, err := scheme.Generate(password, []byte(m[1]))
	return err == nil && subtle.ConstantTimeCompare([]byte(have), []byte(hash)) == 1
}
