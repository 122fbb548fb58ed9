package bmc

import (
	"errors"

	"github.com/bougou/go-ipmi/pkg/types"
)

// Completion codes, from IPMI 2.0 table 5-2 and section 28.12.
const (
	codeOK             types.CompletionCode = 0x00
	codeNoSuchOption   types.CompletionCode = 0x80
	codeBadLength      types.CompletionCode = 0xc7
	codeNotPresent     types.CompletionCode = 0xcb
	codeBadField       types.CompletionCode = 0xcc
	codeNotInThisState types.CompletionCode = 0xd5
)

// Boot option parameters and the first byte of the boot flags, from table 28-14.
const (
	optionSetInProgress = 0
	optionValidClearing = 3
	optionAcknowledge   = 4
	optionBootFlags     = 5

	flagValid      = 0x80
	flagPersistent = 0x40
	flagEFI        = 0x20
)

// ipmiDevices maps bits 5 to 2 of the boot flags' second byte.
var ipmiDevices = map[byte]string{0: "", 1: "pxe", 2: "disk", 5: "cdrom", 6: "bios"}

// ipmiControls maps the argument of Chassis Control, from table 28-4.
var ipmiControls = map[byte][]string{
	0: {actionOff},
	1: {actionOn},
	2: {actionOff, actionOn},
	3: {actionReset},
	4: {actionNMI},
	5: {actionSoftOff},
}

func (s *Server) chassisStatus([]byte) ([]byte, types.CompletionCode) {
	if s.config.Machine.IsOn() {
		return []byte{1, 0, 0}, codeOK
	}
	return []byte{0, 0, 0}, codeOK
}

func (s *Server) chassisControl(request []byte) ([]byte, types.CompletionCode) {
	if len(request) != 1 {
		return nil, codeBadLength
	}
	actions, ok := ipmiControls[request[0]&0x0f]
	if !ok {
		return nil, codeBadField
	}
	for _, action := range actions {
		err := s.power(action)
		// The specification recommends that a cycle fails on a machine that is off.
		if errors.Is(err, errAlready) && len(actions) == 1 {
			continue
		}
		if err != nil {
			return nil, codeNotInThisState
		}
	}
	return nil, codeOK
}

func (s *Server) setBootOptions(request []byte) ([]byte, types.CompletionCode) {
	if len(request) < 2 {
		return nil, codeBadLength
	}
	switch request[0] & 0x7f {
	case optionSetInProgress, optionValidClearing, optionAcknowledge:
		// This BMC has no timer that clears the flags, so these change nothing.
		return nil, codeOK
	case optionBootFlags:
	default:
		return nil, codeNoSuchOption
	}
	if len(request) != 6 {
		return nil, codeBadLength
	}
	flags := request[1]
	device, ok := ipmiDevices[request[2]>>2&0x0f]
	if !ok {
		return nil, codeBadField
	}
	if flags&flagValid == 0 {
		device = ""
	}
	if s.setBoot(Boot{Device: device, Persistent: flags&flagPersistent != 0, UEFI: flags&flagEFI != 0}) != nil {
		return nil, codeNotInThisState
	}
	return nil, codeOK
}

func (s *Server) getBootOptions(request []byte) ([]byte, types.CompletionCode) {
	if len(request) != 3 {
		return nil, codeBadLength
	}
	if request[0]&0x7f != optionBootFlags {
		return nil, codeNoSuchOption
	}
	boot := s.Boot()
	var flags byte
	if boot.Device != "" {
		flags |= flagValid
	}
	if boot.Persistent {
		flags |= flagPersistent
	}
	if boot.UEFI {
		flags |= flagEFI
	}
	const parameterVersion = 1
	return []byte{parameterVersion, optionBootFlags, flags, keyOf(ipmiDevices, boot.Device) << 2, 0, 0, 0}, codeOK
}
