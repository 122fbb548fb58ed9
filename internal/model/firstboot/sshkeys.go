package firstboot

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// maxKeyLine is the longest line that sshd reads, in bytes.
const maxKeyLine = 16 << 10

// ParseSSHKeys returns the lines of a file of public keys, such as id_ed25519.pub
// or authorized_keys. No error quotes the file, which may be a private key.
func ParseSSHKeys(file string) ([]string, error) {
	if strings.Contains(file, "PRIVATE KEY") || strings.Contains(file, "PuTTY-User-Key-File") {
		return nil, errors.New("this is a private key, which must stay with you; give the public one, whose file ends in .pub")
	}
	if strings.Contains(file, "BEGIN SSH2 PUBLIC KEY") {
		return nil, errors.New("this key is not in OpenSSH's format; convert it with: ssh-keygen -i -f FILE")
	}
	var keys []string
	for i, line := range strings.Split(strings.TrimPrefix(file, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if !isPublicKey(line) {
			return nil, fmt.Errorf("line %d is not an SSH public key, such as ssh-ed25519 AAAA", i+1)
		}
		if !slices.Contains(keys, line) {
			keys = append(keys, line)
		}
		if err := checkCount(len(keys)); err != nil {
			return nil, err
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no SSH key")
	}
	return keys, nil
}

func isPublicKey(line string) bool {
	// The parser stops at a carriage return, and would leave the rest unchecked.
	if len(line) > maxKeyLine || strings.ContainsAny(line, "\r\x00") {
		return false
	}
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)) //nolint:dogsled // Only whether it is one matters.
	return err == nil
}

func (s *Settings) readSSHKeys(value json.RawMessage) error {
	text, err := joinedText(value)
	if err != nil {
		return err
	}
	s.SSHKeys, err = ParseSSHKeys(text)
	return err
}
