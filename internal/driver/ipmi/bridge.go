package ipmi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/model"
)

// A hop is a controller on one of the channels of the controller before it.
type hop struct{ channel, address byte }

// bridge is the way from the BMC to the controller of the node's machine. With
// no hops, that is the BMC itself.
type bridge struct {
	hops []hop
	// local is the BMC's own address on its bus.
	local byte
}

func parseBridge(info model.Object) (bridge, error) {
	b := bridge{local: types.BMC_SA}
	mode := info.Text("ipmi_bridging")
	prefixes, known := map[string][]string{"": nil, "no": nil, "single": {"ipmi_target"}, "dual": {"ipmi_transit", "ipmi_target"}}[mode]
	if !known {
		return b, model.Invalid.Errorf("ipmi_bridging must be no, single or dual")
	}
	var errs []error
	number := func(key string, highest uint64) byte {
		n, err := strconv.ParseUint(info.Text(key), 0, 8)
		if err != nil || n > highest {
			errs = append(errs, model.Invalid.Errorf("with ipmi_bridging %s, %s must be a number from 0 to %#x", mode, key, highest))
		}
		return byte(n)
	}
	for _, prefix := range prefixes {
		b.hops = append(b.hops, hop{number(prefix+"_channel", 0x0f), number(prefix+"_address", 0xff)})
	}
	if b.hops != nil && info.Text("ipmi_local_address") != "" {
		b.local = number("ipmi_local_address", 0xff)
	}
	if errs != nil {
		return b, errs[0]
	}
	// The BMC does not forward to itself.
	b.hops = slices.DeleteFunc(b.hops, func(h hop) bool { return h == hop{0, b.local} })
	return b, nil
}

// owns reports whether an address in a sensor's record means the node's controller.
func (b bridge) owns(address byte) bool {
	return address == types.BMC_SA || (len(b.hops) > 0 && address == b.hops[len(b.hops)-1].address)
}

// wrap returns the data of the Send Message that has the BMC forward a request
// and track its reply (IPMI 2.0 sections 6.13 and 22.7).
func (b bridge) wrap(r request, sequence byte) []byte {
	const track = 0x40
	for i, h := range slices.Backward(b.hops) {
		// As with ipmitool, the request on the first hop is in the remote console's name.
		requester := b.local
		if i == 0 {
			requester = types.RemoteConsole_SWID
		}
		message := types.IPMIRequest{
			ResponderAddr: h.address, NetFn: r.command.NetFn, ResponderLUN: r.lun,
			RequesterAddr: requester, RequesterSequence: sequence, Command: r.command.ID, CommandData: r.data,
		}
		message.ComputeChecksum()
		r = request{command: types.CommandSendMessage, data: append([]byte{track | h.channel}, message.Pack()...)}
	}
	return r.data
}

// errNotTheReply is for a message that only says that a request is on its way,
// or that belongs to another.
var errNotTheReply = errors.New("not the reply")

// unwrap finds the reply to a bridged command in a message. A BMC sends it either
// as it is, or inside a reply to Send Message for each hop.
func unwrap(message []byte, command types.Command, sequence byte) ([]byte, error) {
	const (
		functionAt, sequenceAt, commandAt, codeAt, dataAt = 1, 4, 5, 6, 7
		shortest                                          = dataAt + 1
	)
	if len(message) < shortest || message[sequenceAt]>>2 != sequence {
		return nil, errNotTheReply
	}
	for len(message) >= shortest {
		answers := func(c types.Command) bool {
			return message[functionAt]>>2 == byte(c.NetFn)|1 && message[commandAt] == c.ID
		}
		code, data := types.CompletionCode(message[codeAt]), message[dataAt:len(message)-1]
		switch {
		case answers(command) && code == 0:
			return data, nil
		case answers(command):
			return nil, types.NewResponseError(code, "")
		case !answers(types.CommandSendMessage):
			return nil, errNotTheReply
		case code == codeTimeout || code == codePrivilege || slices.Contains(busyCodes, code):
			return nil, types.NewResponseError(code, "")
		case code != 0:
			// Its codes must not pass for the command's own.
			return nil, fmt.Errorf("it was not forwarded: %s (%#02x); check the channels and addresses of ipmi_bridging",
				types.StrCC(types.CommandSendMessage, byte(code)), byte(code))
		}
		message = data
	}
	return nil, errNotTheReply
}

// forward makes one exchange with the controller behind the BMC. The library
// would stop at the first reply, which only says that the request has left.
func (s *session) forward(ctx context.Context, r request) ([]byte, error) {
	envelope := &client.CommandRawRequest{NetFn: types.CommandSendMessage.NetFn, Cmd: types.CommandSendMessage.ID}
	// BMCs differ in whose number they put on the reply, so all get the library's next.
	skipped, err := s.client.BuildIPMIRequest(ctx, envelope)
	if err != nil {
		return nil, err
	}
	sequence := skipped.RequesterSequence%types.IPMIRequesterSequenceMax + 1
	envelope.Data = s.settings.bridge.wrap(r, sequence)
	packet, err := s.client.BuildRmcpRequest(ctx, envelope)
	if err != nil {
		return nil, err
	}
	deadline, _ := ctx.Deadline()
	if err := errors.Join(s.socket.SetReadDeadline(deadline), ctx.Err()); err != nil {
		return nil, err
	}
	if _, err := s.socket.Write(packet.Pack()); err != nil {
		return nil, err
	}
	datagram := make([]byte, maxDatagramBytes)
	for {
		size, err := s.socket.Read(datagram)
		if err != nil {
			return nil, err
		}
		if reply, err := unwrap(s.messageIn(datagram[:size]), r.command, sequence); !errors.Is(err, errNotTheReply) {
			return reply, err
		}
	}
}
