package ipmi

import (
	"context"
	"errors"
	"slices"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/crypto"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"
)

// The library has no setting for a Kg key, and keeps the session's keys to
// itself. This file does both from outside, by the handshake's own packets.

// Where RAKP message 1 has its fields, from the start of the datagram (table 13-11).
const (
	consoleRandomAt = 16 + 8
	roleAt          = consoleRandomAt + 16
)

var errSessionKey = errors.New("the BMC took the password but made another session key: check ipmi_hex_kg_key")

// handshake is what both sides make their keys from.
type handshake struct {
	offer                    *rmcpplus.OpenSessionResponse
	consoleRandom, bmcRandom []byte
	role                     byte
}

// challenge sends RAKP message 1, whose reply proves that the BMC knows the password.
func (s *session) challenge(ctx context.Context, h *handshake) error {
	reply, err := s.client.RAKPMessage1(ctx)
	if err != nil {
		return err
	}
	sent := s.socket.lastSent()
	h.consoleRandom, h.role = sent[consoleRandomAt:roleAt], sent[roleAt]
	h.bmcRandom = reply.ManagedSystemRandomNumber[:]
	return nil
}

// prove sends RAKP message 3. By section 13.31 the keys come from Kg if there
// is one, and the proof always from the password. The library takes both from
// its Password, so that is Kg for now, and the proof is put in on the way out.
func (s *session) prove(ctx context.Context, h handshake) error {
	algorithm := types.AuthAlg(h.offer.AuthAlg)
	secret := crypto.PadPassword20([]byte(s.settings.password))
	if s.settings.kg != nil {
		proof, err := crypto.RAKP3AuthCode(algorithm, h.bmcRandom, h.offer.RemoteConsoleSessionID, h.role, s.settings.username, secret)
		if err != nil {
			return err
		}
		secret = s.settings.kg
		s.client.Password = string(secret)
		defer func() { s.client.Password = s.settings.password }()
		s.socket.endNextWith(proof)
	}
	_, err := s.client.RAKPMessage3(ctx)
	if errors.Is(err, client.ErrRAKPAuthentication) {
		return errSessionKey
	}
	if err != nil {
		return err
	}
	_, _, s.cipherKey, err = crypto.DeriveSessionKeys(algorithm, h.consoleRandom, h.bmcRandom, h.role, s.settings.username, secret)
	return err
}

// messageIn returns the IPMI message in a datagram of this session, or nil.
func (s *session) messageIn(datagram []byte) []byte {
	var packet types.Rmcp
	switch {
	case packet.Unpack(slices.Clone(datagram)) != nil:
		return nil
	case s.settings.version15 && packet.Session15 != nil:
		return packet.Session15.Payload
	case packet.Session20 == nil || packet.Session20.SessionHeader20.PayloadType != types.PayloadTypeIPMI:
		return nil
	}
	message, _ := crypto.DecryptAESPayload(packet.Session20.SessionPayload, s.cipherKey) // Noise gives nil.
	return message
}
