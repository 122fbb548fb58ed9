package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

var errCredentials = fmt.Errorf("%w: check redfish_username and redfish_password", driver.ErrLoginRefused)

// loginRefused words a refusal of the login with the BMC's reason, if it gave one.
func loginRefused(err error) error {
	if r, ok := refusalOf(err); ok && r.said != "" {
		return fmt.Errorf("%w, and says %q: check that account, redfish_username and redfish_password", driver.ErrLoginRefused, r.said)
	}
	return errCredentials
}

// login is the standing state of one account on one BMC. The pool lets only
// one call use it at a time.
type login struct {
	account
	options *Options
	client  *http.Client

	basic          bool
	token, session string
	// refused is set for the rest of a call once the BMC has refused the login.
	refused error
	// distrusted asks for a new login, which reads the certificates again.
	distrusted bool
	// rootDocument and onlySystem are kept to save two requests on each call.
	rootDocument []byte
	onlySystem   string
}

func newLogin(a account, o *Options) (*login, error) {
	client, err := newHTTPClient(a, o)
	if err != nil {
		return nil, err
	}
	return &login{account: a, options: o, client: client, basic: a.authType == authBasic && a.username != ""}, nil
}

// run gives work one call's use of the login. A refusal of the login is its
// result even if work has passed over the error.
func (l *login) run(work func() error) error {
	l.refused = nil
	err := work()
	if l.refused != nil && !errors.Is(err, l.refused) {
		return l.refused
	}
	return err
}

// send makes an authenticated request, unless the login has been refused.
func (l *login) send(ctx context.Context, r request) (*reply, error) {
	if l.refused != nil {
		return nil, l.refused
	}
	answer, err := l.authenticateAndSend(ctx, r)
	if errors.Is(err, driver.ErrLoginRefused) {
		l.refused = err
	}
	return answer, err
}

// authenticateAndSend logs in if need be. A 401 means that the BMC did nothing,
// so after a new login even an action can be sent again.
func (l *login) authenticateAndSend(ctx context.Context, r request) (*reply, error) {
	if l.token != "" {
		answer, err := l.exchange(ctx, r)
		if !hasStatus(err, http.StatusUnauthorized) {
			return answer, err
		}
		l.token, l.session = "", ""
	}
	if l.username != "" && !l.basic {
		if err := l.openSession(ctx); err != nil {
			return nil, err
		}
	}
	answer, err := l.exchange(ctx, r)
	if hasStatus(err, http.StatusUnauthorized) {
		return nil, loginRefused(err)
	}
	return answer, err
}

// openSession logs in. Under "auto" it settles for basic authentication only
// if the BMC says that it has no sessions, never because of a fault.
func (l *login) openSession(ctx context.Context) error {
	path, err := l.sessionsPath(ctx)
	if err != nil {
		return err
	}
	if path == "" {
		return l.withoutSessions()
	}
	body, err := json.Marshal(struct{ UserName, Password string }{l.username, l.password})
	if err != nil {
		return err
	}
	answer, err := l.exchange(ctx, request{method: http.MethodPost, path: path, body: body, harmless: true})
	switch {
	case hasStatus(err, http.StatusUnauthorized, http.StatusForbidden), mentions(err, "UnauthorizedLoginAttempt"):
		return loginRefused(err)
	case hasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented):
		return l.withoutSessions()
	case err != nil:
		return err
	}
	if l.token = answer.header.Get("X-Auth-Token"); l.token == "" {
		return l.withoutSessions()
	}
	var self common.Link
	_ = json.Unmarshal(answer.body, &self) // The body is only a fallback.
	// A BMC behind NAT names itself by another host, so only the path counts.
	if u, err := url.Parse(cmp.Or(answer.header.Get("Location"), self.String())); err == nil {
		l.session = u.EscapedPath()
	}
	return nil
}

// sessionsPath returns "" if the BMC has no sessions.
func (l *login) sessionsPath(ctx context.Context) (string, error) {
	standard := l.root + "SessionService/Sessions"
	if l.rootDocument == nil {
		answer, err := l.exchange(ctx, request{method: http.MethodGet, path: l.root})
		if hasStatus(err, http.StatusUnauthorized, http.StatusForbidden) {
			return standard, nil // The root should be open to all, but is not.
		}
		if err != nil {
			return "", err
		}
		if err := l.keepRoot(answer.body); err != nil {
			return "", err
		}
	}
	var root serviceRoot
	switch err := decode(l.rootDocument, &root); {
	case err != nil:
		return "", err
	case root.Links.Sessions != "":
		return l.resolve(root.Links.Sessions.String())
	case root.SessionService != "":
		return standard, nil
	}
	return "", nil
}

func (l *login) keepRoot(document []byte) error {
	var root serviceRoot
	if decode(document, &root) != nil || root.Systems == "" {
		return errors.New("this is not a Redfish service with systems: check redfish_address")
	}
	l.rootDocument = document
	return nil
}

func (l *login) withoutSessions() error {
	if l.authType == authSession {
		return model.Unsupported.Errorf("the BMC has no sessions: set redfish_auth_type to auto or basic")
	}
	l.basic = true
	return nil
}

// close deletes the session and drops the connections.
func (l *login) close(ctx context.Context) error {
	defer l.client.CloseIdleConnections()
	if l.session == "" {
		return nil
	}
	path, err := l.resolve(l.session)
	if err == nil {
		_, err = l.exchangeOnce(ctx, request{method: http.MethodDelete, path: path, harmless: true})
	}
	if hasStatus(err, http.StatusUnauthorized, http.StatusNotFound) {
		return nil // It had expired.
	}
	return err
}
