package redfish

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// Link is the path of a resource. It decodes from {"@odata.id": path}, and in
// JSON of its own is written the same way.
type Link string

// UnmarshalJSON takes anything that is not a link for no link.
func (l *Link) UnmarshalJSON(data []byte) error {
	var link common.Link
	err := link.UnmarshalJSON(data)
	*l = Link(link)
	return err
}

// MarshalJSON implements json.Marshaler.
func (l Link) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"@odata.id": string(l)})
}

// Action is a member of a resource's Actions.
type Action struct {
	Target string `json:"target"`
}

// Dialect is how a hardware type that builds on Redfish spells its settings.
type Dialect struct {
	// Info turns its driver_info into the keys redfish_address and so on.
	Info func(model.Object) (model.Object, error)
	// Names lists pairs of a redfish key and its own, for errors.
	Names []string
	// Settings describes its driver_info.
	Settings map[string]string
}

// Speaking returns a driver that reads driver_info in a dialect. The two share
// their logins, and closing either closes both.
func (d *Driver) Speaking(dialect Dialect) *Driver {
	other := *d
	other.dialect = dialect
	return &other
}

func (d *Driver) settingsOf(t *driver.Target) (s settings, err error) {
	info := t.Info
	if d.dialect.Info != nil {
		if info, err = d.dialect.Info(info); err != nil {
			return s, err
		}
	}
	s, err = parseSettings(info, d.options)
	return s, d.reword(err)
}

// reworded is an error that names settings as the node's hardware type does.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }

func (d *Driver) reword(err error) error {
	if err == nil || d.dialect.Names == nil {
		return err
	}
	return reworded{err, strings.NewReplacer(d.dialect.Names...).Replace(err.Error())}
}

// Client is one turn at a node's BMC. It follows no link that leads elsewhere.
type Client struct{ c *conn }

// Do runs work with the node's BMC to itself. After a refusal that passes, work
// starts again from the top, so it should hold at most one write that is not
// safe to repeat. work must not call the Driver, which would wait for its turn.
func (d *Driver) Do(ctx context.Context, t *driver.Target, work func(Client) error) error {
	return d.do(ctx, t, func(c *conn) error { return work(Client{c}) })
}

// Root decodes the service root.
func (c Client) Root(v any) error { return decode(c.c.rootDocument, v) }

// System decodes the node's ComputerSystem, and returns its path.
func (c Client) System(v any) (Link, error) {
	s, err := c.c.systemWith(v)
	if err != nil {
		return "", err
	}
	return Link(s.link), nil
}

// Manager decodes the system's Manager, and returns its path.
func (c Client) Manager(v any) (Link, error) {
	f, err := c.c.features()
	if err != nil {
		return "", err
	}
	managers, err := c.c.managers(f.Links.ManagedBy)
	if len(managers) == 0 {
		return "", cmp.Or(err, model.Unsupported.Errorf("the BMC does not say which manager runs the system"))
	}
	return Link(managers[0]), c.Get(Link(managers[0]), v)
}

// Get decodes a resource. With no link it fails as Unsupported.
func (c Client) Get(link Link, v any) error {
	if link == "" {
		return errNoLink()
	}
	_, err := c.c.get(common.Link(link), v)
	return err
}

func errNoLink() error {
	return model.Unsupported.Errorf("the BMC does not offer the resource or action that this needs")
}

// GetOptional leaves v alone if there is no link or nothing behind it.
func (c Client) GetOptional(link Link, v any) error { return c.c.getOptional(common.Link(link), v) }

// Members lists a collection, which may be absent.
func (c Client) Members(collection Link) ([]Link, error) {
	found, err := c.c.members(common.Link(collection))
	links := make([]Link, len(found))
	for i, link := range found {
		links[i] = Link(link)
	}
	return links, err
}

// Each reads every member of a collection. One that has vanished is left zero.
func Each[T any](c Client, collection Link) ([]T, error) {
	return each[T](c.c, common.Link(collection))
}

// Reply is the answer to a request that succeeded.
type Reply struct {
	Status   int
	Location Link
	Body     []byte
}

// Send makes a request to any path of the BMC, and takes any reply with a
// status of 2xx. body, unless nil, is sent as JSON.
func (c Client) Send(method, path string, body any) (Reply, error) {
	return c.send(request{method: method}, path, body)
}

// SendAs is Send for a service that wants its JSON under another content type.
func (c Client) SendAs(method, path, contentType string, body any) (Reply, error) {
	return c.send(request{method: method, contentType: contentType}, path, body)
}

// Post calls an action, with {} if body is nil.
func (c Client) Post(target string, body any) (Reply, error) {
	if body == nil {
		body = struct{}{}
	}
	return c.Send(http.MethodPost, target, body)
}

// Patch changes a resource, with the ETag that it has now.
func (c Client) Patch(link Link, body any) (Reply, error) {
	return c.change(http.MethodPatch, link, body)
}

// Put replaces a resource, with the ETag that it has now.
func (c Client) Put(link Link, body any) (Reply, error) { return c.change(http.MethodPut, link, body) }

func (c Client) change(method string, link Link, body any) (answer Reply, err error) {
	if link == "" {
		return answer, errNoLink()
	}
	var now struct {
		ETag string `json:"@odata.etag"`
	}
	// Some settings objects can be written but not read.
	etag, err := c.c.get(common.Link(link), &now)
	if err != nil && !absent(err) && !hasStatus(err, http.StatusMethodNotAllowed) {
		return answer, err
	}
	for _, match := range ifMatchForms(cmp.Or(etag, now.ETag)) {
		answer, err = c.send(request{method: method, ifMatch: match}, string(link), body)
		if !hasStatus(err, http.StatusPreconditionFailed, http.StatusPreconditionRequired) {
			break
		}
	}
	return answer, err
}

func (c Client) send(r request, path string, body any) (_ Reply, err error) {
	if path == "" {
		return Reply{}, errNoLink()
	}
	if r.path, err = c.c.resolve(path); err != nil {
		return Reply{}, err
	}
	if body != nil {
		if r.body, err = json.Marshal(body); err != nil {
			return Reply{}, err
		}
	}
	answer, err := c.c.send(c.c.ctx, r)
	if err != nil {
		return Reply{}, err
	}
	return Reply{Status: answer.status, Location: pathOf(answer.header.Get("Location")), Body: answer.body}, nil
}

// Quote makes text from the BMC fit for an error or a note.
func (c Client) Quote(text string) string { return c.c.quote(text) }

// Term is Quote for a value that is compared later. One of the known terms is
// no echo of a secret, even if it holds one, and so stays whole.
func (c Client) Term(text string, known ...string) string {
	if slices.Contains(known, text) {
		return text
	}
	return c.Quote(text)
}

// Label makes a name or version from the BMC fit to be stored and compared.
func Label(text string) string { return label(text) }

// Lacks reports an error by which a BMC says that it has no such resource or
// action, or no licence for it.
func Lacks(err error) bool {
	return lacking(err) || hasStatus(err, http.StatusMethodNotAllowed) || model.KindOf(err) == model.Unsupported
}

// HasStatus reports a refusal with one of the statuses.
func HasStatus(err error, statuses ...int) bool { return hasStatus(err, statuses...) }

// Mentions reports a refusal with a message whose id holds the text.
func Mentions(err error, messageID string) bool { return mentions(err, messageID) }
