package redfish

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish"
	"github.com/stmcginnis/gofish/common"
)

const (
	maxMembers = 2048
	maxPages   = 128
)

// conn is one call's view of a BMC. gofish keeps the context on its client, so
// each call gets a client of its own, whose requests all pass through RoundTrip.
type conn struct {
	*login
	ctx      context.Context
	api      *gofish.APIClient
	service  serviceRoot
	systemID string
}

// serviceRoot has the links that gofish keeps private. The resources in this
// package are declared with just the properties that are used, so that an
// oddity elsewhere in a vendor's document cannot break power control, and a
// null stays apart from a zero.
type serviceRoot struct {
	Vendor                         string
	Systems, Tasks, SessionService common.Link
	Registries, EventService       common.Link
	Managers, Chassis              common.Link
	Links                          struct{ Sessions common.Link }
}

func connect(ctx context.Context, l *login, systemID string) (*conn, error) {
	c := &conn{login: l, ctx: ctx, systemID: systemID}
	api, err := gofish.ConnectContext(ctx, gofish.ClientConfig{Endpoint: l.origin, HTTPClient: &http.Client{Transport: c}})
	if err != nil {
		return nil, bare(err)
	}
	c.api = api
	return c, decode(l.rootDocument, &c.service)
}

// RoundTrip sends a request of gofish's through the login. An error status
// comes back as a *refusal.
func (c *conn) RoundTrip(req *http.Request) (*http.Response, error) {
	r := request{method: req.Method, ifMatch: req.Header.Get("If-Match")}
	var err error
	if req.Body != nil {
		defer req.Body.Close()
		if r.body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	if r.path, err = c.resolve(req.URL.String()); err != nil {
		return nil, err
	}
	var answer *reply
	if r.method == http.MethodGet && r.path == common.DefaultServiceRoot {
		answer, err = c.readRoot()
	} else {
		answer, err = c.send(c.ctx, r)
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Header: answer.header, Body: io.NopCloser(bytes.NewReader(answer.body))}, nil
}

func (c *conn) readRoot() (*reply, error) {
	if c.rootDocument == nil {
		answer, err := c.send(c.ctx, request{method: http.MethodGet, path: c.root})
		if err != nil {
			return nil, err
		}
		if err := c.keepRoot(answer.body); err != nil {
			return nil, err
		}
	}
	// gofish insists on a root that it can parse, and is asked nothing about it.
	return &reply{header: http.Header{}, body: []byte("{}")}, nil
}

// get reads the resource behind a link into v, and returns its ETag header.
func (c *conn) get(link common.Link, v any) (etag string, err error) {
	path, err := c.resolve(link.String())
	if err != nil {
		return "", err
	}
	response, err := c.api.Get(path)
	if err != nil {
		return "", bare(err)
	}
	defer response.Body.Close()
	if err := decodeFirst(response.Body, v); err != nil {
		return "", fmt.Errorf("the BMC's reply for %s is not valid Redfish: %s", c.quote(path), c.quote(err.Error()))
	}
	return response.Header.Get("ETag"), nil
}

// getOptional leaves v alone if there is no link or nothing behind it.
func (c *conn) getOptional(link common.Link, v any) error {
	if link == "" {
		return nil
	}
	if _, err := c.get(link, v); !absent(err) {
		return err
	}
	return nil
}

// members lists a collection, which may be absent or come in pages.
func (c *conn) members(link common.Link) ([]common.Link, error) {
	var all []common.Link
	read := c.getOptional
	for pages := 1; link != ""; pages++ {
		var page struct {
			Members []common.Link
			Next    string `json:"Members@odata.nextLink"`
		}
		if err := read(link, &page); err != nil {
			return nil, err
		}
		if all = append(all, page.Members...); len(all) > maxMembers || pages > maxPages {
			return nil, fmt.Errorf("the collection %s has more than %d members or %d pages", c.quote(link.String()), maxMembers, maxPages)
		}
		link = common.Link(page.Next)
		// A later page that is missing would hide members.
		read = func(link common.Link, v any) error {
			_, err := c.get(link, v)
			return err
		}
	}
	return all, nil
}

// each reads every member of a collection. One that has vanished is left zero.
func each[T any](c *conn, collection common.Link) ([]T, error) {
	links, err := c.members(collection)
	if err != nil {
		return nil, err
	}
	items := make([]T, len(links))
	for i, link := range links {
		if err := c.getOptional(link, &items[i]); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (c *conn) post(link string, body any) error {
	_, err := c.create(link, body, nil)
	return err
}

// create posts, and returns the reply's Location. What it can of the reply's
// body, which is optional, goes into v unless that is nil.
func (c *conn) create(link string, body, v any) (common.Link, error) {
	path, err := c.resolve(link)
	if err != nil {
		return "", err
	}
	response, err := c.api.Post(path, body)
	if err != nil {
		return "", bare(err)
	}
	defer response.Body.Close()
	if v != nil {
		_ = decodeFirst(response.Body, v)
	}
	return common.Link(response.Header.Get("Location")), nil
}

func (c *conn) delete(link common.Link) error {
	path, err := c.resolve(link.String())
	if err != nil {
		return err
	}
	response, err := c.api.Delete(path)
	if err != nil {
		return bare(err)
	}
	return response.Body.Close()
}

// readBack asks a few times whether the BMC shows a change, since some are late.
func (c *conn) readBack(shown func() (bool, error)) (bool, error) {
	for attempt := 1; ; attempt++ {
		if ok, err := shown(); ok || err != nil || attempt == readBackAttempts {
			return ok, err
		}
		if err := pause(c.ctx, c.options.ConnectionRetryInterval); err != nil {
			return false, err
		}
	}
}

// confirm judges a write, whose error was sent, by what the BMC then shows. So
// one whose answer was lost may still succeed, and one that was ignored fails.
func (c *conn) confirm(sent error, what string, shown func() (bool, error)) error {
	if sent != nil && !unanswered(sent) {
		return sent
	}
	switch ok, err := c.readBack(shown); {
	case ok:
		return nil
	case sent != nil:
		return sent
	case err != nil:
		return fmt.Errorf("reading %s back: %w", what, err)
	}
	return fmt.Errorf("the BMC accepted %s but %w", what, errNotShown)
}

// patch tries each form of If-Match until the BMC stops objecting to it.
func (c *conn) patch(link common.Link, etag string, body any) error {
	path, err := c.resolve(link.String())
	if err != nil {
		return err
	}
	for _, match := range ifMatchForms(etag) {
		var response *http.Response
		response, err = c.api.PatchWithHeaders(path, body, map[string]string{"If-Match": match})
		if err == nil {
			return response.Body.Close()
		}
		if !hasStatus(err, http.StatusPreconditionFailed, http.StatusPreconditionRequired) {
			break
		}
	}
	return bare(err)
}

// ifMatchForms lists the headers to try, in order; "" stands for none.
func ifMatchForms(etag string) []string {
	strong := strings.TrimPrefix(etag, "W/")
	if strings.Trim(strong, `" `) == "" {
		return []string{"", "*"}
	}
	return slices.Compact([]string{etag, strong, ""})
}
