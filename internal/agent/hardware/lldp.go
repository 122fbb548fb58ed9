package hardware

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/mdlayher/packet"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

const (
	lldpEtherType = 0x88cc
	// maxLLDPFrame is a jumbo frame, and maxTLVs far more records than a switch sends.
	maxLLDPFrame, maxTLVs = 9216, 512
)

// Neighbours listens on all the interfaces at once, and returns the first LLDP
// frame that each gets within the time. One that gets none has an empty list.
func Neighbours(ctx context.Context, nics []proto.NIC, patience time.Duration) (map[string][]proto.TLV, error) {
	heard, deadline := make([][]proto.TLV, len(nics)), time.Now().Add(patience)
	var group errgroup.Group
	for i, nic := range nics {
		group.Go(func() (err error) {
			if heard[i], err = listenLLDP(ctx, nic.Name, deadline); err != nil {
				return fmt.Errorf("listen on %s: %w", nic.Name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	byName := map[string][]proto.TLV{}
	for i, nic := range nics {
		byName[nic.Name] = append([]proto.TLV{}, heard[i]...)
	}
	return byName, err
}

func listenLLDP(ctx context.Context, name string, deadline time.Time) ([]proto.TLV, error) {
	link, err := net.InterfaceByName(name)
	if err != nil || link.Flags&net.FlagUp == 0 || len(link.HardwareAddr) != 6 {
		return nil, err
	}
	// A socket bound to one protocol gets no frame that this machine sends.
	conn, err := packet.Listen(link, packet.Datagram, lldpEtherType, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := errors.Join(joinLLDPGroups(conn, link.Index), conn.SetReadDeadline(deadline)); err != nil {
		return nil, err
	}
	frame := make([]byte, maxLLDPFrame)
	for {
		n, _, err := conn.ReadFrom(frame)
		if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, unix.ENETDOWN) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if tlvs := parseLLDP(frame[:n]); len(tlvs) > 0 {
			return tlvs, nil
		}
	}
}

// joinLLDPGroups lets LLDP's three addresses through the card's filter, which spares a running system promiscuous mode.
func joinLLDPGroups(conn *packet.Conn, index int) error {
	socket, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var errs []error
	err = socket.Control(func(fd uintptr) {
		for _, last := range []byte{0x0e, 0x03, 0x00} {
			group := unix.PacketMreq{Ifindex: int32(index), Type: unix.PACKET_MR_MULTICAST, Alen: 6, Address: [8]byte{0x01, 0x80, 0xc2, 0, 0, last}}
			errs = append(errs, unix.SetsockoptPacketMreq(int(fd), unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &group))
		}
	})
	return errors.Join(append(errs, err)...)
}

// parseLLDP returns a frame's records up to and with the end mark. One that is
// cut short ends the list, and those before it are kept.
func parseLLDP(frame []byte) (tlvs []proto.TLV) {
	for len(frame) >= 2 && len(tlvs) < maxTLVs {
		header := binary.BigEndian.Uint16(frame)
		kind, end := int(header>>9), 2+int(header&0x1ff)
		if end > len(frame) || kind == 0 && len(tlvs) == 0 {
			break
		}
		if tlvs, frame = append(tlvs, proto.TLV{Type: kind, Hex: hex.EncodeToString(frame[2:end])}), frame[end:]; kind == 0 {
			break
		}
	}
	return tlvs
}
