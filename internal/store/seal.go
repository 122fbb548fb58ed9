package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ingot-metal/ingot/internal/durable"
)

// sealer encrypts secrets with a key that the database never holds.
type sealer struct{ aead cipher.AEAD }

// seal binds plain to place, so that it cannot be opened as another secret.
func (s *sealer) seal(place string, plain []byte) []byte {
	return s.aead.Seal(nil, nil, plain, []byte(place))
}

func (s *sealer) open(place string, sealed []byte) ([]byte, error) {
	plain, err := s.aead.Open(nil, nil, sealed, []byte(place))
	if err != nil {
		return nil, fmt.Errorf("the sealed value %s is damaged", place)
	}
	return plain, nil
}

// openSealer loads the key, or makes one for a new database. The database
// remembers the key's digest, so that a lost key is noticed at the start.
func (s *Store) openSealer(ctx context.Context) error {
	path := filepath.Join(s.opts.Dir, "seal.key")
	want, err := value[string](s.Read(ctx), `SELECT value FROM settings WHERE name = 'key_digest'`)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && want == "" {
		key := make([]byte, 32)
		_, _ = rand.Read(key) // It cannot fail.
		text = []byte(hex.EncodeToString(key) + "\n")
		err = durable.WriteFile(path, text)
	}
	if err != nil {
		return fmt.Errorf("cannot get the key that seals this database's secrets: %w", err)
	}
	key, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) != 32 {
		return fmt.Errorf("%s must hold 64 hexadecimal digits", path)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return err
	}
	s.sealer = &sealer{aead}
	switch digest := fmt.Sprintf("%x", sha256.Sum256(key)); want {
	case digest:
		return nil
	case "":
		return s.Write(ctx, func(tx *Tx) error {
			return tx.exec(`INSERT INTO settings (name, value) VALUES ('key_digest', ?)`, digest)
		})
	default:
		return fmt.Errorf("%s is not the key that sealed this database's secrets: restore the right one", path)
	}
}
