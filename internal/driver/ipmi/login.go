package ipmi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bougou/go-ipmi/pkg/client"
	"github.com/bougou/go-ipmi/pkg/rmcpplus"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/ingot-metal/ingot/internal/driver"
)

var (
	errCredentials = fmt.Errorf("%w: check ipmi_username and ipmi_password", driver.ErrLoginRefused)
	errUnreachable = errors.New("the BMC is unreachable")
	errNoSlot      = errors.New("the BMC is busy or has no free session")
	errSuite       = errors.New("the BMC refused the login; check ipmi_cipher_suite and ipmi_priv_level")
)

// loginOnce is login, unless the BMC has refused this login before.
func loginOnce(ctx context.Context, t *driver.Target, s settings, o *Options, lastSuite *int) (link *session, err error) {
	err = t.WithLogin(ctx, s.address, s.username, s.password, func() (err error) {
		link, err = login(ctx, s, o, lastSuite)
		return err
	})
	return link, err
}

// login opens a session. It never asks for the list of cipher suites, which
// some BMCs ignore. After a lost packet it starts again on a new socket: a
// repeated handshake message can pass for a wrong password.
func login(ctx context.Context, s settings, o *Options, lastSuite *int) (*session, error) {
	suites := slices.Clone(s.suites)
	if i := slices.Index(suites, *lastSuite); i > 0 {
		suites = slices.Insert(slices.Delete(suites, i, i+1), 0, *lastSuite)
	}
	if s.version15 {
		suites = suites[:1] // It has no suites, so one try a round will do.
	}
	var last error
	for attempt := 0; attempt < attempts && len(suites) > 0; attempt++ {
		wait := o.ReplyTimeout << attempt
	round:
		for _, suite := range slices.Clone(suites) {
			session, err := open(ctx, s, o, suite, wait)
			switch {
			case err == nil:
				*lastSuite = suite
				return session, nil
			case ctx.Err() != nil:
				return nil, fmt.Errorf("%w (%w)", err, ctx.Err())
			}
			last = err
			switch {
			case errors.Is(err, errSuite):
				suites = slices.DeleteFunc(suites, func(other int) bool { return other == suite })
			case errors.Is(err, errNoSlot):
				_ = pause(ctx, wait) // The next attempt notices a cancellation.
				break round
			case errors.Is(err, errUnreachable):
				break round
			case !errors.Is(err, errSilent):
				// A second try with a wrong password could lock the account.
				return nil, err
			}
		}
	}
	return nil, last
}

// open makes one attempt to log in.
func open(ctx context.Context, s settings, o *Options, suite int, wait time.Duration) (_ *session, err error) {
	link, err := dial(ctx, s, o)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	opened := false
	defer func() {
		if !opened {
			_ = link.socket.Close()
		}
	}()
	if err := link.step(ctx, wait, link.greet); err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	if s.version15 {
		err = link.login15(ctx, wait)
	} else {
		err = link.login20(ctx, suite, wait)
	}
	if err != nil {
		return nil, err
	}
	opened = true
	return link, nil
}

// login20 runs the RMCP+ handshake of IPMI 2.0 section 13.15. The library's
// Connect would flatten the cause of a failure into text.
func (s *session) login20(ctx context.Context, suite int, wait time.Duration) error {
	id := types.CipherSuiteID(suite)
	s.client.WithCipherSuiteID(id)
	var offer *rmcpplus.OpenSessionResponse
	err := s.step(ctx, wait, func(ctx context.Context) (err error) {
		offer, err = s.client.OpenSession(ctx)
		return err
	})
	if err != nil {
		return explainHandshake(suite, err)
	}
	auth, integrity, crypt, _ := types.GetCipherSuiteAlgorithms(id)
	if types.AuthAlg(offer.AuthAlg) != auth || types.IntegrityAlg(offer.IntegrityAlg) != integrity || types.CryptAlg(offer.CryptAlg) != crypt {
		// The library would go along with anything, even no encryption.
		return fmt.Errorf("%w (it answered cipher suite %d with other algorithms)", errSuite, suite)
	}
	h := handshake{offer: offer}
	err = s.step(ctx, wait, func(ctx context.Context) error { return s.challenge(ctx, &h) })
	if errors.Is(err, client.ErrRAKPAuthentication) {
		// Section 13.22: this frees the half-open session. No answer is owed.
		_ = s.step(ctx, wait/10, func(ctx context.Context) error {
			abort := &rmcpplus.RAKPMessage3{RmcpStatusCode: types.RmcpStatusCodeInvalidIntegrityCheckValue, ManagedSystemSessionID: offer.ManagedSystemSessionID}
			return s.client.Exchange(ctx, abort, &rmcpplus.RAKPMessage4{})
		})
	}
	if err == nil {
		err = s.step(ctx, wait, func(ctx context.Context) error { return s.prove(ctx, h) })
	}
	if err != nil {
		return explainHandshake(suite, err)
	}
	// A session starts at user level, which a BMC may refuse to set again.
	if s.settings.privilege <= types.PrivilegeLevelUser {
		return nil
	}
	if _, err = s.ask(ctx, types.CommandSetSessionPrivilegeLevel, byte(s.settings.privilege)); err != nil {
		s.logout(ctx)
		return fmt.Errorf("raising the session to ipmi_priv_level: %w", err)
	}
	return nil
}

func explainHandshake(suite int, err error) error {
	if errors.Is(err, client.ErrRAKPAuthentication) {
		return errCredentials
	}
	status, ok := errors.AsType[*types.RmcpStatusError](err)
	if !ok {
		return fmt.Errorf("logging in with IPMI 2.0 and cipher suite %d: %w", suite, err)
	}
	switch status.StatusCode() {
	case types.RmcpStatusCodeUnauthorizedName, types.RmcpStatusCodeInvalidNameLength, types.RmcpStatusCodeInvalidIntegrityCheckValue:
		return errCredentials
	case types.RmcpStatusCodeNoResToCreateSess, types.RmcpStatusCodeNoResToCreateSessAtRole:
		return errNoSlot
	default:
		// BMCs refuse a suite with all sorts of codes, "invalid role" among them.
		return fmt.Errorf("%w (cipher suite %d: %w)", errSuite, suite, status)
	}
}

func (s *session) login15(ctx context.Context, wait time.Duration) error {
	const roundTrips = 4
	err := s.step(ctx, roundTrips*wait, s.client.WithInterface(client.InterfaceLan).Connect)
	refused, ok := types.IsResponseError(err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errSilent):
		return fmt.Errorf("%w: it ignored the IPMI 1.5 login, which is how it says so", driver.ErrLoginRefused)
	case ok && refused.CompletionCode() == types.CodeNodeBusy:
		return errNoSlot
	default:
		return fmt.Errorf("%w in the IPMI 1.5 login; check them and ipmi_priv_level: %w", driver.ErrLoginRefused, err)
	}
}
