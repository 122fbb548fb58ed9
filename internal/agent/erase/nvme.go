package erase

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/disk"
)

// From the NVMe base specification and linux/nvme_ioctl.h.
const (
	ioctlNamespaceID = 0x4e40
	ioctlAdmin       = 0xc0484e41

	opIdentify = 0x06
	opFormat   = 0x80

	identifyNamespace  = 0x00
	identifyController = 0x01
	identifyActive     = 0x02
	identifyAllocated  = 0x10

	offsetOACS  = 256 // optional admin commands
	offsetNN    = 516 // highest namespace number
	offsetFNA   = 524 // format attributes
	offsetFLBAS = 26  // the namespace's block format
	offsetDPS   = 29  // the namespace's protection settings

	oacsFormat       = 1 << 1
	oacsManagement   = 1 << 3
	fnaAllNamespaces = 1<<0 | 1<<1
	fnaCrypto        = 1 << 2

	eraseUserData = 1
	eraseCrypto   = 2

	// formatTimeout is generous because the kernel resets a controller that exceeds it.
	formatTimeout = 6 * time.Hour
)

// errCannotFormat is a drive that lacks a usable format, as opposed to a format that failed.
var errCannotFormat = errors.New("NVMe format is not possible")

// nvmeAdmin sends admin commands to the controller of one namespace.
type nvmeAdmin interface {
	namespace() (uint32, error)
	run(opcode uint8, namespace, dword10 uint32, data []byte) error
}

// formatNVMe erases a namespace. What a drive returns afterwards is up to it,
// so the proof is that markers planted beforehand are gone.
func formatNVMe(dev *disk.Device, admin nvmeAdmin, out *Outcome) error {
	namespace, dword10, method, err := planFormat(admin)
	if err != nil {
		return err
	}
	marker, places := newRandom(), samples(dev.Size)
	buf := disk.Buffer(sampleSize)
	for _, s := range places {
		marker(buf[:s.Size], s.Start)
		if _, err := dev.WriteAt(buf[:s.Size], s.Start); err != nil {
			return err
		}
	}
	if err := dev.Sync(); err != nil {
		return err
	}
	if err := admin.run(opFormat, namespace, dword10, nil); err != nil {
		return fmt.Errorf("NVMe format: %w", err)
	}
	if err := dev.Sync(); err != nil {
		return err
	}
	if err := verify(dev, places, marker, false); err != nil {
		return fmt.Errorf("NVMe format: %w", err)
	}
	out.Method, out.Samples = method, len(places)
	return nil
}

func planFormat(admin nvmeAdmin) (namespace, dword10 uint32, method Method, err error) {
	identify := func(what, namespace uint32) []byte {
		data := disk.Buffer(4096)
		if err == nil {
			if err = admin.run(opIdentify, namespace, what, data); err != nil {
				err = fmt.Errorf("NVMe identify: %w", err)
			}
		}
		return data
	}
	namespace, err = admin.namespace()
	controller, ns := identify(identifyController, 0), identify(identifyNamespace, namespace)
	if err != nil {
		return 0, 0, "", err
	}
	oacs, fna := controller[offsetOACS], controller[offsetFNA]
	if oacs&oacsFormat == 0 {
		return 0, 0, "", fmt.Errorf("%w: the controller lacks the command", errCannotFormat)
	}
	if fna&fnaAllNamespaces != 0 && binary.LittleEndian.Uint32(controller[offsetNN:]) != 1 {
		list := uint32(identifyActive)
		if oacs&oacsManagement != 0 { // namespaces that are not attached here count too
			list = identifyAllocated
		}
		ids := identify(list, 0)
		if err != nil {
			return 0, 0, "", err
		}
		if binary.LittleEndian.Uint32(ids) != namespace || !disk.IsZero(ids[4:]) {
			return 0, 0, "", fmt.Errorf("%w: it would also erase the controller's other namespaces", errCannotFormat)
		}
	}
	erase, method := uint32(eraseUserData), NVMeUserData
	if fna&fnaCrypto != 0 {
		erase, method = eraseCrypto, NVMeCrypto
	}
	// The block size, metadata and protection settings are asked for as they are now.
	flbas, dps := uint32(ns[offsetFLBAS]), uint32(ns[offsetDPS])
	return namespace, flbas&0x1f | (dps&0xf)<<5 | erase<<9 | (flbas>>5&3)<<12, method, nil
}

type nvmeDevice struct{ dev *disk.Device }

func (n nvmeDevice) namespace() (uint32, error) {
	id, _, errno := unix.Syscall(unix.SYS_IOCTL, n.dev.Fd(), ioctlNamespaceID, 0)
	if errno != 0 {
		return 0, fmt.Errorf("read the NVMe namespace number: %w", errno)
	}
	return uint32(id), nil
}

// passthrough is struct nvme_passthru_cmd.
type passthrough struct {
	opcode    uint8
	_         [3]byte
	namespace uint32
	_         [16]byte
	data      uint64
	_         uint32
	dataLen   uint32
	dword10   uint32
	_         [5]uint32
	timeoutMS uint32
	_         uint32
}

func (n nvmeDevice) run(opcode uint8, namespace, dword10 uint32, data []byte) error {
	cmd := passthrough{opcode: opcode, namespace: namespace, dword10: dword10, dataLen: uint32(len(data))}
	if len(data) > 0 {
		var pin runtime.Pinner
		defer pin.Unpin()
		pin.Pin(&data[0])
		cmd.data = uint64(uintptr(unsafe.Pointer(&data[0])))
	}
	if opcode == opFormat {
		cmd.timeoutMS = uint32(formatTimeout.Milliseconds())
	}
	status, _, errno := unix.Syscall(unix.SYS_IOCTL, n.dev.Fd(), ioctlAdmin, uintptr(unsafe.Pointer(&cmd)))
	if errno != 0 {
		return errno
	}
	if status != 0 {
		return fmt.Errorf("the drive answered with status %#x", status)
	}
	return nil
}
