package image

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const maxChecksumFile = 4 << 20

var algorithms = map[string]func() hash.Hash{
	"md5":        md5.New,
	"sha224":     sha256.New224,
	"sha256":     sha256.New,
	"sha384":     sha512.New384,
	"sha512":     sha512.New,
	"sha512_224": sha512.New512_224,
	"sha512_256": sha512.New512_256,
	"sha3_224":   func() hash.Hash { return sha3.New224() },
	"sha3_256":   func() hash.Hash { return sha3.New256() },
	"sha3_384":   func() hash.Hash { return sha3.New384() },
	"sha3_512":   func() hash.Hash { return sha3.New512() },
}

// checksum hashes what is written to it.
type checksum struct {
	hash.Hash
	algorithm string
	want      []byte
}

func (c checksum) verify(location string) error {
	if have := c.Sum(nil); !bytes.Equal(have, c.want) {
		return transient{fmt.Errorf("checksum mismatch: %s has %s %x, not the expected %x", redact(location), c.algorithm, have, c.want)}
	}
	return nil
}

// checksumFor works out the digest that the image at location must have.
func (w Writer) checksumFor(ctx context.Context, info proto.ImageInfo, location string) (checksum, error) {
	algorithm, value := "", info.Checksum
	if info.HashAlgo != "" || info.HashValue != "" {
		if info.HashAlgo == "" || info.HashValue == "" {
			return checksum{}, errors.New("checksum: os_hash_algo and os_hash_value must be given together")
		}
		algorithm, value = strings.ReplaceAll(strings.ToLower(info.HashAlgo), "-", "_"), info.HashValue
	}
	if value = strings.TrimSpace(value); value == "" {
		return checksum{}, errors.New("the image has no checksum")
	}
	if isURL(value) {
		file, err := w.getSmall(ctx, value, maxChecksumFile)
		if err != nil {
			return checksum{}, fmt.Errorf("checksum file: %s", err.Error()) // already retried, so no longer transient
		}
		u, err := url.Parse(location)
		if err != nil {
			return checksum{}, errors.New("the image's URL is malformed")
		}
		source := value
		if value, err = FindDigest(string(file), path.Base(u.Path), algorithm); err != nil {
			return checksum{}, fmt.Errorf("checksum file %s: %w", redact(source), err)
		}
	}
	want, err := hex.DecodeString(value)
	if err != nil {
		return checksum{}, errors.New("the checksum is neither a hexadecimal digest nor an http or https URL")
	}
	if algorithm == "" {
		if algorithm = algorithmByLength(value); algorithm == "" {
			return checksum{}, fmt.Errorf("the checksum has %d digits; SHA-256 has 64 and SHA-512 has 128", len(value))
		}
	}
	newHash := algorithms[algorithm]
	switch {
	case newHash == nil:
		return checksum{}, fmt.Errorf("checksum algorithm %q is not supported; use %s", algorithm, strings.Join(slices.Sorted(maps.Keys(algorithms)), ", "))
	case algorithm == "md5" && !w.AllowMD5:
		return checksum{}, errors.New("MD5 checksums are turned off: they need the server's [agent]allow_md5_checksum; use SHA-256 or SHA-512")
	case newHash().Size() != len(want):
		return checksum{}, fmt.Errorf("the checksum has %d digits, and %s has %d", len(value), algorithm, 2*newHash().Size())
	}
	return checksum{newHash(), algorithm, want}, nil
}

func algorithmByLength(digest string) string {
	return map[int]string{32: "md5", 64: "sha256", 128: "sha512"}[len(digest)]
}

var (
	gnuLine = regexp.MustCompile(`^([[:xdigit:]]{32,128})(?:\s+\*?(.+))?$`)
	bsdLine = regexp.MustCompile(`^[\w/-]+ ?\((.+)\) ?= ?([[:xdigit:]]{32,128})$`)
)

// FindDigest returns a checksum file's digest for a file name: the longest if
// there are several, or a bare digest if the file holds no other.
func FindDigest(file, name, algorithm string) (string, error) {
	usable := func(digest string) bool {
		if newHash := algorithms[algorithm]; newHash != nil {
			return len(digest) == 2*newHash().Size()
		}
		return algorithmByLength(digest) != ""
	}
	var best, bare string
	entries := 0
	for line := range strings.Lines(plainText(file)) {
		line = strings.TrimSpace(line)
		var digest, of string
		if m := gnuLine.FindStringSubmatch(line); m != nil {
			digest, of = m[1], m[2]
		} else if m := bsdLine.FindStringSubmatch(line); m != nil {
			digest, of = m[2], m[1]
		} else {
			continue
		}
		entries++
		if of == "" {
			bare = digest
		} else if strings.TrimPrefix(of, "./") == name && usable(digest) && len(digest) > len(best) {
			best = digest
		}
	}
	switch {
	case best != "":
		return best, nil
	case bare != "" && entries == 1:
		return bare, nil
	}
	return "", fmt.Errorf("it has no usable checksum for %q", name)
}

// plainText undoes what Windows editors and shells add: a byte-order mark, or UTF-16.
func plainText(file string) string {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return file
	}
	return text
}
