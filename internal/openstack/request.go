package openstack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxReply bounds a reply that is not an image.
const maxReply = 32 << 20

// replyLimit leaves room for as many real ports as fit in maxReply.
var replyLimit = model.JSONLimit{Values: 3_000_000, Widest: 100_000}

// An Asker is a caller who may use only what the cloud lets its project see.
type Asker struct {
	Project string
	// Token is empty unless the caller logged in through Keystone.
	Token string
}

type askerKey struct{}

// WithAsker limits the lookups that are made on a caller's behalf.
func WithAsker(ctx context.Context, asker Asker) context.Context {
	return context.WithValue(ctx, askerKey{}, asker)
}

// request is one call to a service. Its path starts after the version.
type request struct {
	method, path string
	body         any
	headers      map[string]string
	// token, if set, is sent in place of the session's own.
	token string
}

// open leaves the reply's body to the caller.
func (s *Session) open(ctx context.Context, r request) (*http.Response, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	provider := client.ProviderClient
	if r.token != "" {
		provider = &gophercloud.ProviderClient{HTTPClient: s.http, TokenID: r.token}
	}
	reply, err := provider.Request(ctx, cmp.Or(r.method, http.MethodGet), client.ResourceBase+r.path, &gophercloud.RequestOpts{
		JSONBody: r.body, MoreHeaders: r.headers, KeepResponseBody: true,
		OkCodes: []int{http.StatusOK, http.StatusCreated, http.StatusNoContent},
	})
	if err != nil {
		return nil, s.explain(s.kind.Name, err, r.token, r.headers[subjectHeader])
	}
	return reply, nil
}

// call decodes the reply, unless into is nil.
func (s *Session) call(ctx context.Context, r request, into any) error {
	ctx, cancel := context.WithTimeout(ctx, s.settings.Timeout)
	defer cancel()
	reply, err := s.open(ctx, r)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(io.LimitReader(reply.Body, maxReply+1))
	excess := replyLimit.Check(model.MeasureJSON(data))
	switch {
	case err != nil:
		return s.explain(s.kind.Name, err)
	case len(data) > maxReply:
		return model.DeviceFailed.Errorf("%s's reply is larger than %d MiB", s.kind.Name, maxReply>>20)
	case excess != nil:
		return model.DeviceFailed.Errorf("%s's reply %s", s.kind.Name, excess.Error())
	case into != nil && json.Unmarshal(data, into) != nil:
		return model.Unavailable.Errorf("%s's reply is not the JSON that its API describes", s.kind.Name)
	}
	return nil
}

// lookUp reads a record for whoever the context names. The service decides what
// a token may see; a caller without one is left to sees.
func (s *Session) lookUp(ctx context.Context, path string, into any, sees func(project string) bool) error {
	asker, limited := ctx.Value(askerKey{}).(Asker)
	if s.login == nil {
		asker.Token = "" // Such a service would ignore it.
	}
	err := s.call(ctx, request{path: path, token: asker.Token}, into)
	if errors.Is(err, model.Forbidden) || (err == nil && limited && asker.Token == "" && !sees(asker.Project)) {
		return model.NotFound.Errorf("%s hides it", s.kind.Name)
	}
	return err
}

var kindOfStatus = map[int]model.ErrorKind{
	http.StatusBadRequest: model.Invalid, http.StatusForbidden: model.Forbidden, http.StatusNotFound: model.NotFound, http.StatusConflict: model.Conflict,
}

// explain gives an error its kind. Unavailable means that it is worth trying again.
func (s *Session) explain(service string, err error, secrets ...string) error {
	if failed, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return s.loginFailure(failed.ErrReauth)
	}
	if failed, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = failed.ErrOriginal
	}
	secrets = append(secrets, s.settings.Password, s.settings.CredentialSecret)
	if client := s.client.Load(); client != nil {
		secrets = append(secrets, client.Token())
	}
	refusal, answered := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err)
	if answered {
		return cmp.Or(kindOfStatus[refusal.Actual], model.Unavailable).Errorf("%s answered %d: %s",
			service, refusal.Actual, model.Shorten(model.Redact(message(refusal), secrets...), 400))
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return model.Unavailable.Errorf("%s does not answer: %s", service, model.Redact(err.Error(), secrets...))
}

// loginFailure is never NotFound or Forbidden, which would be taken for an
// answer about the record that was asked for.
func (s *Session) loginFailure(err error) error {
	return model.Unavailable.Errorf("cannot log in for %s: %s", s.kind.Name, s.explain("Keystone", err).Error())
}

// message finds the sentence in a refusal, which each service wraps in its own way.
func message(refusal gophercloud.ErrUnexpectedResponseCode) string {
	var body struct {
		Message             string
		Error, NeutronError struct{ Message string }
	}
	_ = json.Unmarshal(refusal.Body, &body) // A proxy's page has only its status to give.
	text, _, _ := strings.Cut(cmp.Or(body.NeutronError.Message, body.Error.Message, body.Message, http.StatusText(refusal.Actual)), "<br")
	return strings.Join(strings.Fields(strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")), " ")
}
