package erase

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/disk"
	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// From the NVMe base specification.
const (
	opGetLog   = 0x02
	opIdentify = 0x06
	opFormat   = 0x80
	opSanitize = 0x84

	identifyNamespace  = 0x00
	identifyController = 0x01
	identifyActive     = 0x02
	identifyAllocated  = 0x10

	offsetCMIC    = 76  // sharing of the subsystem
	offsetOACS    = 256 // optional admin commands
	offsetSANICAP = 328 // sanitize actions
	offsetNN      = 516 // highest namespace number
	offsetFNA     = 524 // format attributes
	offsetFLBAS   = 26  // the namespace's block format
	offsetDPS     = 29  // the namespace's protection settings

	cmicControllers  = 1 << 1
	oacsFormat       = 1 << 1
	oacsManagement   = 1 << 3
	sanicapCrypto    = 1 << 0
	sanicapBlock     = 1 << 1
	sanicapOverwrite = 1 << 2
	fnaAllNamespaces = 1<<0 | 1<<1
	fnaCrypto        = 1 << 2

	formatUserData = 1
	formatCrypto   = 2

	sanitizeExitFailure = 1
	sanitizeBlock       = 2
	sanitizeCrypto      = 4
	// sanitizeMayExit lets a drive whose sanitize failed be used, and so overwritten.
	sanitizeMayExit = 1 << 3

	logSanitize     = 0x81
	logSanitizeSize = 512
	allNamespaces   = 0xffffffff

	sanitized          = 1
	sanitizing         = 2
	sanitizeFailed     = 3
	sanitizedAllocated = 4
)

const (
	// formatTimeout is generous because the kernel resets a controller that exceeds it.
	formatTimeout = 6 * time.Hour
	sanitizeLimit = 48 * time.Hour
)

// nvmePort sends admin commands to the controller of one namespace.
type nvmePort interface {
	namespace() (uint32, error)
	run(cmd nvmeCommand, data []byte) error
}

type nvmeDrive struct {
	port nvmePort
	// poll is the pause between looks at a running sanitize.
	poll time.Duration
}

func (n *nvmeDrive) identify(what, namespace uint32) ([]byte, error) {
	data := disk.Buffer(4096)
	if err := n.port.run(nvmeCommand{opcode: opIdentify, namespace: namespace, dword10: what}, data); err != nil {
		return nil, fmt.Errorf("NVMe identify: %w", err)
	}
	return data, nil
}

// nvmeErase is one way in which a drive can erase a namespace.
type nvmeErase struct {
	method proto.EraseMethod
	cmd    nvmeCommand
}

func eraseNVMe(ctx context.Context, t *target) error {
	ways, err := t.nvme.plan()
	if err != nil {
		return err
	}
	return tryNVMe(ctx, t, ways)
}

// tryNVMe tries each way in turn, until one works.
func tryNVMe(ctx context.Context, t *target, ways []nvmeErase) (err error) {
	for _, way := range ways {
		if err != nil {
			t.fallBack(err.Error())
		}
		err = t.witness(way.method, func() error {
			if err := t.nvme.port.run(way.cmd, nil); err != nil || way.cmd.opcode != opSanitize {
				return err
			}
			return t.nvme.finishSanitize(ctx, t.advance)
		})
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return err
}

// plan returns at least one way, the most thorough first, or an error.
func (n *nvmeDrive) plan() (ways []nvmeErase, _ error) {
	namespace, err := n.port.namespace()
	if err != nil {
		return nil, err
	}
	controller, err := n.identify(identifyController, 0)
	if err != nil {
		return nil, err
	}
	sanicap, fna := controller[offsetSANICAP]&(sanicapBlock|sanicapCrypto), controller[offsetFNA]
	formats := controller[offsetOACS]&oacsFormat != 0
	if !formats && sanicap == 0 {
		return nil, unsupported("the NVMe controller has neither sanitize nor format")
	}
	// A sanitize always takes the whole drive, and a format may.
	alone := false
	if sanicap != 0 || fna&fnaAllNamespaces != 0 {
		if alone, err = n.alone(controller, namespace); err != nil {
			return nil, err
		}
	}
	if alone {
		ways = sanitizes(sanicap)
	}
	if formats && (alone || fna&fnaAllNamespaces == 0) {
		way, err := n.format(namespace, fna)
		if err != nil {
			return nil, err
		}
		ways = append(ways, way)
	}
	if len(ways) == 0 {
		return nil, unsupported("an NVMe secure erase might also erase the drive's other namespaces")
	}
	return ways, nil
}

// sanitizes puts erasing the blocks first, as that does not rest on how the drive kept its key.
func sanitizes(sanicap byte) (ways []nvmeErase) {
	if sanicap&sanicapBlock != 0 {
		ways = append(ways, nvmeErase{proto.NVMeSanitizeBlock, nvmeCommand{opcode: opSanitize, dword10: sanitizeBlock | sanitizeMayExit}})
	}
	if sanicap&sanicapCrypto != 0 {
		ways = append(ways, nvmeErase{proto.NVMeSanitizeCrypto, nvmeCommand{opcode: opSanitize, dword10: sanitizeCrypto | sanitizeMayExit}})
	}
	return ways
}

// alone reports whether the drive is known to have no other namespace.
func (n *nvmeDrive) alone(controller []byte, namespace uint32) (bool, error) {
	list := uint32(identifyActive)
	switch {
	case binary.LittleEndian.Uint32(controller[offsetNN:]) == 1:
		return true, nil
	case controller[offsetOACS]&oacsManagement != 0: // those that are not attached here count too
		list = identifyAllocated
	case controller[offsetCMIC]&cmicControllers != 0: // another controller's cannot be listed
		return false, nil
	}
	ids, err := n.identify(list, 0)
	return err == nil && binary.LittleEndian.Uint32(ids) == namespace && disk.IsZero(ids[4:]), err
}

// format asks for the block size, metadata and protection settings as they are now.
func (n *nvmeDrive) format(namespace uint32, fna byte) (nvmeErase, error) {
	ns, err := n.identify(identifyNamespace, namespace)
	if err != nil {
		return nvmeErase{}, err
	}
	erase, method := uint32(formatUserData), proto.NVMeFormatUserData
	if fna&fnaCrypto != 0 {
		erase, method = formatCrypto, proto.NVMeFormatCrypto
	}
	flbas, dps := uint32(ns[offsetFLBAS]), uint32(ns[offsetDPS])
	return nvmeErase{method, nvmeCommand{
		opcode: opFormat, namespace: namespace, timeoutMS: uint32(formatTimeout.Milliseconds()),
		dword10: flbas&0x1f | (dps&0xf)<<5 | erase<<9 | (flbas>>5&3)<<12,
	}}, nil
}

func (n *nvmeDrive) sanitizeStatus() (status byte, part float64, _ error) {
	log := disk.Buffer(logSanitizeSize)
	if err := n.port.run(nvmeCommand{opcode: opGetLog, namespace: allNamespaces, dword10: logSanitize | (logSanitizeSize/4-1)<<16}, log); err != nil {
		return 0, 0, fmt.Errorf("read the sanitize log: %w", err)
	}
	return log[2] & 7, float64(binary.LittleEndian.Uint16(log)) / 65536, nil
}

var errSanitizeFailed = errors.New("the drive says that the sanitize failed")

// finishSanitize waits, since the command only starts the work.
func (n *nvmeDrive) finishSanitize(ctx context.Context, advance func(float64)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, sanitizeLimit, fmt.Errorf("the sanitize has not ended after %v", sanitizeLimit))
	defer cancel()
	for {
		status, part, err := n.sanitizeStatus()
		switch {
		case err != nil, status == sanitized, status == sanitizedAllocated:
			return err
		case status == sanitizeFailed:
			// Until then the drive refuses to read or write.
			if err := n.port.run(nvmeCommand{opcode: opSanitize, dword10: sanitizeExitFailure}, nil); err != nil {
				return fmt.Errorf("%w, and stays in that state: %w", errSanitizeFailed, err)
			}
			return errSanitizeFailed
		case status != sanitizing:
			return fmt.Errorf("the drive's log shows no sanitize (status %d)", status)
		}
		advance(part)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(n.poll):
		}
	}
}

// recover sees out an earlier sanitize, which goes on after a power cut. It
// earns no credit, and a drive that it leaves unusable fails its erase.
func (n *nvmeDrive) recover(ctx context.Context) error {
	controller, err := n.identify(identifyController, 0)
	if err == nil && controller[offsetSANICAP]&(sanicapBlock|sanicapCrypto|sanicapOverwrite) != 0 {
		_ = n.finishSanitize(ctx, func(float64) {})
	}
	return ctx.Err()
}
