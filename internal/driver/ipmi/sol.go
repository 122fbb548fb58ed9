package ipmi

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"
)

const (
	// keepAlive is how often a command is sent beside the line. A BMC need not
	// count serial packets as use of the session, and OpenIPMI's ends it after 30 seconds.
	keepAlive = 10 * time.Second
	// typedAtOnce is well within the smallest packet that BMCs take.
	typedAtOnce = 32
	// stalledRounds is how many ReplyTimeouts typed text may wait to be accepted.
	stalledRounds = 30

	statusDeactivating = 1 << 4
	payloadTypeAt      = 5
	encryptedSOL       = 0x80 | payloadSOL
)

// line speaks Serial over LAN, IPMI 2.0 section 15.9. The library's own stream
// polls with numbered empty packets, which a BMC need not count; once the
// numbers wrap, it takes a keystroke for a repeat and drops it.
type line struct {
	*session
	terminal io.Writer
	// typed is the packet that awaits its acknowledgement, under the number sent.
	typed   []byte
	sent    uint8
	stalled int
	// received is the number of the BMC's last packet, of which shown bytes were written.
	received uint8
	shown    int
}

// pump reads r until it fails, and then closes the channel.
func pump(ctx context.Context, size int, read func([]byte) (int, error)) <-chan []byte {
	out := make(chan []byte)
	go func() {
		defer close(out)
		for {
			buffer := make([]byte, size)
			n, err := read(buffer)
			if n > 0 {
				select {
				case out <- buffer[:n]:
				case <-ctx.Done():
					return
				}
			}
			if err != nil {
				return
			}
		}
	}()
	return out
}

// carry joins an activated line to terminal, until that ends or ctx does.
func (s *session) carry(ctx context.Context, terminal io.ReadWriter) error {
	ctx, cancel := context.WithCancel(ctx)
	if err := s.socket.SetDeadline(time.Time{}); err != nil {
		cancel()
		return err
	}
	datagrams, keys := pump(ctx, maxDatagramBytes, s.socket.Conn.Read), pump(ctx, typedAtOnce, terminal.Read)
	defer func() {
		// The logout that follows needs the socket to itself.
		cancel()
		_ = s.socket.SetReadDeadline(time.Now())
		for range datagrams {
		}
	}()
	l, heard := &line{session: s, terminal: terminal}, time.Now()
	// A BMC may remember the last session's number, and would take it for a repeat.
	if err := l.sendTyped(ctx, true); err != nil {
		return err
	}
	resend, probe := time.Tick(s.options.ReplyTimeout), time.Tick(keepAlive)
	for {
		var err error
		next := keys
		if len(l.typed) > 0 {
			next = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case text, open := <-next:
			if !open {
				return nil
			}
			l.typed, l.stalled = text, 0
			err = l.sendTyped(ctx, true)
		case datagram, open := <-datagrams:
			if !open {
				return net.ErrClosed
			}
			heard, err = time.Now(), l.receive(ctx, datagram)
		case <-resend:
			if len(l.typed) > 0 {
				if l.stalled++; l.stalled > stalledRounds {
					return errors.New("the serial line takes no input")
				}
				err = l.sendTyped(ctx, false)
			}
		case <-probe:
			if time.Since(heard) > attempts*keepAlive {
				return errSilent
			}
			err = l.post(ctx, &client.CommandRawRequest{NetFn: types.CommandGetDeviceID.NetFn, Cmd: types.CommandGetDeviceID.ID})
		}
		if err != nil {
			return err
		}
	}
}

// post sends a packet, and waits for no reply.
func (l *line) post(ctx context.Context, request types.Request) error {
	packet, err := l.client.BuildRmcpRequest(ctx, request)
	if err == nil {
		_, err = l.socket.Write(packet.Pack())
	}
	return err
}

// sendTyped keeps the number of a packet that is sent again, so that the BMC
// can tell a repeat.
func (l *line) sendTyped(ctx context.Context, fresh bool) error {
	if fresh {
		l.sent = l.sent%15 + 1
	}
	return l.post(ctx, &types.SOLPayloadRequest{SOLPayloadPacket: types.SOLPayloadPacket{SequenceNumber: l.sent, CharacterData: l.typed}})
}

func (l *line) receive(ctx context.Context, datagram []byte) error {
	var p types.SOLPayloadResponse
	isSerial := len(datagram) > payloadTypeAt && datagram[payloadTypeAt]&^0x40 == encryptedSOL && l.socket.survives(datagram)
	if !isSerial || l.client.ParseRmcpResponse(ctx, datagram, types.Command{}, &p) != nil {
		return nil //nolint:nilerr // It is the reply to a keep-alive, or noise.
	}
	if p.SequenceNumber != 0 {
		if p.SequenceNumber != l.received {
			l.received, l.shown = p.SequenceNumber, 0
		}
		// A repeat may have more bytes at its end.
		if len(p.CharacterData) > l.shown {
			if _, err := l.terminal.Write(p.CharacterData[l.shown:]); err != nil {
				return err
			}
			l.shown = len(p.CharacterData)
		}
		ack := types.SOLPayloadPacket{AckedSequenceNumber: p.SequenceNumber, AcceptedCharacterCount: uint8(min(len(p.CharacterData), 255))}
		if err := l.post(ctx, &types.SOLPayloadRequest{SOLPayloadPacket: ack}); err != nil {
			return err
		}
	}
	if p.ControlByte&statusDeactivating != 0 {
		return errors.New("the BMC gave the serial line to another user, or ended it")
	}
	if len(l.typed) == 0 || p.AckedSequenceNumber != l.sent {
		return nil
	}
	// What was not accepted goes again under a new number: at once if some was.
	accepted := min(int(p.AcceptedCharacterCount), len(l.typed))
	if l.typed = l.typed[accepted:]; accepted == 0 {
		l.sent = l.sent%15 + 1
	} else if len(l.typed) > 0 {
		return l.sendTyped(ctx, true)
	}
	return nil
}
