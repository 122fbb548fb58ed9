package media

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// debianAuthority is built into Debian's shim.
	debianAuthority = "Debian Secure Boot CA"
	// maxSignatures bounds a program's table of signatures, in bytes.
	maxSignatures = 1 << 20
)

// firmwareAuthorities are those for other makers' loaders, which servers ship with.
var firmwareAuthorities = []string{"Microsoft Corporation UEFI CA 2011", "Microsoft UEFI CA 2023"}

// signedData is as much of PKCS #7 (RFC 2315) as names the signers.
type signedData struct {
	Type    asn1.ObjectIdentifier
	Content struct {
		Version          int
		Digests, Content asn1.RawValue
		Certificates     asn1.RawValue `asn1:"optional,tag:0"`
		Revocations      asn1.RawValue `asn1:"optional,tag:1"`
		Signers          []struct {
			Version int
			ID      struct{ Issuer pkix.RDNSequence }
		} `asn1:"set"`
	} `asn1:"explicit,tag:0"`
}

// authorities names the issuers behind the signatures of a UEFI program. It
// verifies nothing: that is the firmware's work.
func authorities(program io.ReaderAt) ([]string, error) {
	table, err := signatureTable(program)
	if err != nil {
		return nil, err
	}
	// Each entry has a length and a type before its signature, and starts at a multiple of 8.
	const headerSize = 8
	var names []string
	for len(table) >= headerSize {
		length := int64(binary.LittleEndian.Uint32(table))
		if length < headerSize || length > int64(len(table)) {
			return nil, errors.New("its signature is damaged")
		}
		var signature signedData
		if _, err := asn1.Unmarshal(table[headerSize:length], &signature); err != nil {
			return nil, errors.New("its signature is damaged")
		}
		for _, signer := range signature.Content.Signers {
			var issuer pkix.Name
			issuer.FillFromRDNSequence(&signer.ID.Issuer)
			names = append(names, issuer.CommonName)
		}
		table = table[min(units(length, 8)*8, int64(len(table))):]
	}
	return names, nil
}

func signatureTable(program io.ReaderAt) ([]byte, error) {
	headers, err := readHeaders(program)
	if err != nil {
		return nil, err
	}
	place := headers.signatures()
	if place.Size == 0 {
		return nil, errors.New("it is not signed")
	}
	if place.Size > maxSignatures {
		return nil, errors.New("its signature is damaged")
	}
	// This one address is an offset in the file.
	table := make([]byte, place.Size)
	if _, err := program.ReadAt(table, int64(place.VirtualAddress)); err != nil {
		return nil, errors.New("it is cut short")
	}
	return table, nil
}

// checkSigned says why the program at path bears no signature under one of the authorities.
func checkSigned(path string, trusted ...string) error {
	// Opening a pipe would block.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is missing", path)
	}
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	names, err := authorities(program)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if !slices.ContainsFunc(names, func(name string) bool { return slices.Contains(trusted, name) }) {
		return fmt.Errorf("%s: it is signed under %q, not under one of %q", path, names, trusted)
	}
	return nil
}
