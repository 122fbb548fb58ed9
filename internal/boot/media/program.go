package media

import (
	"debug/pe"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// A Program is what firmware looks at in a UEFI program before it starts it.
type Program struct {
	// Machine is one of debug/pe's IMAGE_FILE_MACHINE values.
	Machine uint16
	// Authorities are the issuers that its signatures name.
	Authorities []string
	// Unsigned, if it is set, completes a sentence about the program: why it has none.
	Unsigned error
}

// ReadProgram reads the headers and signatures of a program that nobody vouches for.
func ReadProgram(file io.ReaderAt) (Program, error) {
	headers, err := readHeaders(file)
	if err != nil {
		return Program{}, err
	}
	program := Program{Machine: headers.Machine}
	if headers.signatures().Size == 0 {
		program.Unsigned = errors.New("is not signed")
		return program, nil
	}
	program.Authorities, err = authorities(file)
	if err != nil || len(program.Authorities) == 0 {
		program.Unsigned = errors.New("is not signed, or its signature is damaged")
	}
	return program, nil
}

// TrustedByFirmware reports whether servers ship with one of the program's authorities.
func (p Program) TrustedByFirmware() bool {
	return slices.ContainsFunc(p.Authorities, func(name string) bool { return slices.Contains(firmwareAuthorities, name) })
}

type programHeaders struct {
	Signature [4]byte
	pe.FileHeader
	pe.OptionalHeader64
}

// readHeaders does without pe.NewFile, which loads every symbol and relocation that a file claims to have.
func readHeaders(file io.ReaderAt) (programHeaders, error) {
	const headersAt, magic64 = 0x3c, 0x20b
	var headers programHeaders
	var stub [headersAt + 4]byte
	if _, err := file.ReadAt(stub[:], 0); err != nil || string(stub[:2]) != "MZ" {
		return headers, errors.New("it is not a UEFI program")
	}
	place := io.NewSectionReader(file, int64(binary.LittleEndian.Uint32(stub[headersAt:])), int64(binary.Size(headers)))
	if binary.Read(place, binary.LittleEndian, &headers) != nil || string(headers.Signature[:]) != "PE\x00\x00" {
		return headers, errors.New("it is not a UEFI program")
	}
	if headers.Magic != magic64 {
		return headers, errors.New("it is not a 64-bit UEFI program")
	}
	return headers, nil
}

// signatures says where in the file the table of signatures is.
func (h programHeaders) signatures() pe.DataDirectory {
	if h.NumberOfRvaAndSizes <= pe.IMAGE_DIRECTORY_ENTRY_SECURITY {
		return pe.DataDirectory{}
	}
	return h.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_SECURITY]
}
