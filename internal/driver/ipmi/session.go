package ipmi

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"
	"github.com/cenkalti/backoff/v5"
)

const (
	// attempts bounds the tries at a login or a read that gets no answer.
	attempts = 3
	// busyAttempts bounds the tries at a command that the BMC is too busy for.
	busyAttempts = 10
	// onceFactor lengthens the wait for a command that has no second chance.
	onceFactor = 10
)

// Completion codes, from IPMI 2.0 table 5-2.
const (
	codeTimeout   types.CompletionCode = 0xc3
	codePrivilege types.CompletionCode = 0xd4
)

// busyCodes say that the BMC did nothing and may do better soon: node busy,
// out of space, and initialisation in progress.
var busyCodes = []types.CompletionCode{0xc0, 0xc4, 0xd2}

var errSilent = errors.New("no answer")

// session is one conversation with a BMC.
type session struct {
	settings settings
	options  *Options
	client   *client.Client
	socket   *socket
	// cipherKey is K2, which encrypts the messages of IPMI 2.0.
	cipherKey []byte
}

// request is a command for the controller of the node's machine.
type request struct {
	command types.Command
	// lun is the controller's logical unit.
	lun  byte
	data []byte
}

func dial(ctx context.Context, s settings, o *Options) (*session, error) {
	// The socket decides where packets go, so the library needs no address.
	c, err := client.NewClient("", 0, s.username, s.password)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "udp", s.address)
	if err != nil {
		return nil, err
	}
	link := &session{settings: s, options: o, client: c, socket: &socket{Conn: conn, client: c}}
	// The library never retransmits: only ask knows when that is safe.
	c.WithUDPProxy(link.socket).WithRetry(0).WithTimeout(2 * o.CommandRetryTimeout).WithMaxPrivilegeLevel(s.privilege)
	return link, nil
}

// step runs one exchange under a deadline, and names silence errSilent.
func (s *session) step(ctx context.Context, wait time.Duration, exchange func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	// The library leaves its read running when the caller gives up.
	defer context.AfterFunc(ctx, func() { _ = s.socket.SetReadDeadline(time.Now()) })()
	err := exchange(limited)
	if _, answered := types.IsResponseError(err); err == nil || answered {
		return err
	}
	if deadline, _ := limited.Deadline(); !time.Now().Before(deadline) {
		<-limited.Done() // A socket can notice the deadline before the context does.
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %w", errSilent, ctx.Err())
	}
	if limited.Err() != nil {
		return errSilent
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("%w: %w", errSilent, network.Err)
	}
	return err
}

// greet sends Get Channel Authentication Capabilities outside any session, as
// section 13.15 asks. Any answer tells a BMC that is there from one that is not.
func (s *session) greet(ctx context.Context) error {
	const thisChannel, wantVersion20 = 0x0e, 0x80
	channel := byte(thisChannel | wantVersion20)
	if s.settings.version15 {
		channel = thisChannel
	}
	const requester, command = 0x81, 0x38
	privilege := byte(s.settings.privilege)
	packet := []byte{
		0x06, 0x00, 0xff, 0x07, // RMCP, class IPMI
		0, 0, 0, 0, 0, 0, 0, 0, 0, 9, // no authentication, sequence or session; length
		0x20, 0x18, 0xc8, // BMC, application function, checksum
		requester, 0, command, channel, privilege, -(requester + command + channel + privilege),
	}
	deadline, _ := ctx.Deadline()
	if err := errors.Join(s.socket.SetReadDeadline(deadline), ctx.Err()); err != nil {
		return err
	}
	if _, err := s.socket.Write(packet); err != nil {
		return err
	}
	_, err := s.socket.Conn.Read(make([]byte, 256))
	return err
}

// ask sends a command that is safe to repeat, and returns the reply's data.
func (s *session) ask(ctx context.Context, command types.Command, data ...byte) ([]byte, error) {
	return s.askFor(ctx, request{command: command, data: data})
}

func (s *session) askFor(ctx context.Context, r request) (reply []byte, err error) {
	for attempt := range attempts {
		reply, err = s.send(ctx, s.options.ReplyTimeout<<attempt, r)
		if !unanswered(err) || ctx.Err() != nil {
			break
		}
	}
	return reply, err
}

// order sends a command that changes state. With no answer it is not repeated.
func (s *session) order(ctx context.Context, command types.Command, data ...byte) error {
	_, err := s.send(ctx, onceFactor*s.options.ReplyTimeout, request{command: command, data: data})
	if unanswered(err) {
		return fmt.Errorf("%w; the BMC may have carried it out, so it was not sent again", err)
	}
	return err
}

// send repeats a command only while the BMC says that it is busy.
func (s *session) send(ctx context.Context, wait time.Duration, r request) ([]byte, error) {
	rest := s.options.MinCommandInterval
	delays := backoff.ExponentialBackOff{InitialInterval: rest, Multiplier: 1.5, MaxInterval: 9 * rest}
	for attempt := 1; ; attempt++ {
		var reply []byte
		err := s.step(ctx, wait, func(ctx context.Context) (err error) {
			reply, err = s.exchange(ctx, r)
			return err
		})
		if err == nil {
			return reply, nil
		}
		answer, ok := types.IsResponseError(err)
		if !ok {
			return nil, fmt.Errorf("%s: %w", r.command.Name, err)
		}
		err = &refusal{r.command, answer.CompletionCode()}
		if !hasCode(err, busyCodes...) || attempt == busyAttempts {
			return nil, err
		}
		if cause := pause(ctx, delays.NextBackOff()); cause != nil {
			return nil, fmt.Errorf("%w (%w)", err, cause)
		}
	}
}

// exchange sends a request once. The session itself is always the BMC's business.
func (s *session) exchange(ctx context.Context, r request) ([]byte, error) {
	if len(s.settings.bridge.hops) > 0 && r.command != types.CommandSetSessionPrivilegeLevel {
		return s.forward(ctx, r)
	}
	ctx = client.WithCommandContext(ctx, new(client.CommandContext).WithResponderLUN(r.lun))
	reply, err := s.client.RawCommand(ctx, r.command.NetFn, r.command.ID, r.data, r.command.Name)
	if err != nil {
		return nil, err
	}
	return reply.Response, nil
}

// logout frees the BMC's session slot, also after the caller has given up.
func (s *session) logout(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.options.ReplyTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = s.socket.Close() })
	_ = s.client.Close(ctx) // The BMC times the session out by itself.
}

// refusal is a completion code other than success.
type refusal struct {
	command types.Command
	code    types.CompletionCode
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the BMC refused %s: %s (%#02x)", r.command.Name, types.StrCC(r.command, uint8(r.code)), uint8(r.code))
	if r.code == codePrivilege {
		text += "; check ipmi_priv_level and the user's rights"
	}
	return text
}

func hasCode(err error, codes ...types.CompletionCode) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(codes, r.code)
}

// unanswered reports that the command may or may not have been carried out.
func unanswered(err error) bool { return errors.Is(err, errSilent) || hasCode(err, codeTimeout) }

// refused reports a definite and lasting no.
func refused(err error) bool {
	_, ok := errors.AsType[*refusal](err)
	return ok && !unanswered(err) && !hasCode(err, busyCodes...)
}

func errShort(command types.Command) error {
	return fmt.Errorf("the BMC's reply to %s is too short", command.Name)
}
