// Package signedtest makes files that look like signed UEFI programs. They hold
// no code, and their signatures name an issuer but prove nothing.
package signedtest

import (
	"crypto/x509/pkix"
	"debug/pe"
	"encoding/asn1"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"
)

// The issuers of the real signatures.
const (
	Microsoft = "Microsoft Corporation UEFI CA 2011"
	Debian    = "Debian Secure Boot CA"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Program returns a program with a signature from each issuer.
func Program(t testing.TB, issuers ...string) []byte {
	const headerAt, tableAt = 0x80, 0x200
	var table []byte
	for _, issuer := range issuers {
		content := signature(t, issuer)
		table = binary.LittleEndian.AppendUint32(table, uint32(8+len(content)))
		table = append(table, 0, 2, 2, 0) // Revision 2 of PKCS #7 signed data.
		table = append(table, content...)
		table = append(table, make([]byte, -len(table)&7)...)
	}
	var headers struct {
		pe.FileHeader
		pe.OptionalHeader64
	}
	headers.Machine = pe.IMAGE_FILE_MACHINE_AMD64
	headers.SizeOfOptionalHeader = uint16(binary.Size(headers.OptionalHeader64))
	headers.Magic = 0x20b
	headers.NumberOfRvaAndSizes = uint32(len(headers.DataDirectory))
	headers.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY] = pe.DataDirectory{VirtualAddress: tableAt, Size: uint32(len(table))}

	program := make([]byte, tableAt)
	copy(program, "MZ")
	program[0x3c] = headerAt
	copy(program[headerAt:], "PE\x00\x00")
	_, err := binary.Encode(program[headerAt+4:], binary.LittleEndian, headers)
	must(t, err)
	return append(program, table...)
}

func signature(t testing.TB, issuer string) []byte {
	type signer struct {
		Version int
		ID      struct{ Issuer pkix.RDNSequence }
	}
	var data struct {
		Type    asn1.ObjectIdentifier
		Content struct {
			Version          int
			Digests, Content struct{}
			Signers          []signer `asn1:"set"`
		} `asn1:"explicit,tag:0"`
	}
	data.Type = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 2}
	data.Content.Signers = make([]signer, 1)
	data.Content.Signers[0].ID.Issuer = pkix.Name{CommonName: issuer}.ToRDNSequence()
	encoded, err := asn1.Marshal(data)
	must(t, err)
	return encoded
}

// RamdiskDir returns a folder like the one that `ingot ramdisk build` fills.
func RamdiskDir(t testing.TB) string {
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"ingot.shim": Program(t, Microsoft), "ingot.grub": Program(t, Debian), "ingot.kernel": Program(t, Debian), "ingot.initramfs": []byte("ramdisk"),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}
