package redfish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/stmcginnis/gofish/common"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const maxSubscriptionBytes = 16 << 10

// subscription is the part of an EventDestination that clients see. Its
// HttpHeaders are left out, since they hold the receiver's credentials.
type subscription struct {
	ID                             string `json:"Id,omitempty"`
	Destination, Protocol, Context string
	EventTypes                     []string `json:",omitempty"`
}

// shown masks the login and the query of the destination.
func (s subscription) shown() subscription {
	s.Destination = model.Redact(s.Destination)
	return s
}

type subscribeRequest struct {
	subscription
	Headers []map[string]string `json:"HttpHeaders,omitempty"`
}

func parseSubscription(args model.Object) (r subscribeRequest, secrets []string, err error) {
	if len(args) > maxSubscriptionBytes {
		return r, nil, model.TooLarge.Errorf("A subscription has at most %d KiB.", maxSubscriptionBytes>>10)
	}
	if args.Decode(&r) != nil {
		return r, nil, model.Invalid.Errorf("Destination, Context and Protocol must be strings, EventTypes a list of strings, and HttpHeaders a list of objects of strings.")
	}
	destination, err := url.Parse(r.Destination)
	if err != nil || destination.Scheme == "" || destination.Host == "" {
		return r, nil, model.Invalid.Errorf("The argument Destination must be a URL.")
	}
	password, _ := destination.User.Password()
	secrets = []string{password, destination.RawQuery}
	for _, headers := range r.Headers {
		for _, value := range headers {
			secrets = append(append(secrets, value), strings.Fields(value)...)
		}
	}
	r.ID, r.Protocol = "", cmp.Or(r.Protocol, "Redfish")
	return r, secrets, nil
}

type eventService struct {
	Subscriptions             common.Link
	EventTypesForSubscription []string
}

func (c *conn) eventService() (service eventService, err error) {
	if err := c.getOptional(c.service.EventService, &service); err != nil {
		return service, err
	}
	if service.Subscriptions == "" {
		return service, model.Unsupported.Errorf("the BMC has no event subscriptions")
	}
	return service, nil
}

func (p vendorPart) subscribe(ctx context.Context, t *driver.Target, args model.Object) (any, error) {
	request, secrets, err := parseSubscription(args)
	if err != nil {
		return nil, err
	}
	made, err := call(ctx, p.d, t, func(c *conn) (subscription, error) { return c.subscribe(request) })
	return made.shown(), conceal(err, secrets...)
}

func (c *conn) subscribe(request subscribeRequest) (made subscription, err error) {
	service, err := c.eventService()
	if err != nil {
		return made, err
	}
	// Newer BMCs have dropped event types, list none, and refuse to be sent any.
	if offered := service.EventTypesForSubscription; len(offered) > 0 {
		if len(request.EventTypes) == 0 {
			request.EventTypes = []string{"Alert"}
		}
		if slices.ContainsFunc(request.EventTypes, func(t string) bool { return !slices.Contains(offered, t) }) {
			return made, model.Invalid.Errorf("the BMC offers only the EventTypes %s", c.quote(model.Join(offered)))
		}
	}
	location, err := c.create(service.Subscriptions.String(), request, &made)
	if err != nil || (made.ID != "" && made.Destination != "") {
		return made, err
	}
	if location == "" {
		return made, errors.New("the BMC accepted the subscription but does not say where it is; get_all_subscriptions lists it")
	}
	if _, err := c.get(location, &made); err != nil {
		// Not wrapped, since a refusal that passes would have it made again.
		return made, fmt.Errorf("the BMC made the subscription %s, which cannot be read: %s", c.quote(location.String()), err.Error())
	}
	return made, nil
}

func (c *conn) subscriptions() (collection common.Link, members []common.Link, err error) {
	service, err := c.eventService()
	if err != nil {
		return "", nil, err
	}
	members, err = c.members(service.Subscriptions)
	return service.Subscriptions, members, err
}

// onSubscription looks the argument id up among the BMC's own links, so that a
// client's text never becomes part of a path.
func (p vendorPart) onSubscription(ctx context.Context, t *driver.Target, args model.Object, work func(*conn, common.Link) error) error {
	id := args.Text("id")
	if id == "" {
		return model.Invalid.Errorf("The argument id is required.")
	}
	return p.d.do(ctx, t, func(c *conn) error {
		_, members, err := c.subscriptions()
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(members, func(link common.Link) bool { return path.Base(link.String()) == id }); i >= 0 {
			if err := work(c, members[i]); !absent(err) {
				return err
			}
		}
		return model.NotFound.Errorf("the BMC has no subscription %q", c.quote(id))
	})
}

func (p vendorPart) subscription(ctx context.Context, t *driver.Target, args model.Object) (any, error) {
	var found subscription
	err := p.onSubscription(ctx, t, args, func(c *conn, link common.Link) error {
		_, err := c.get(link, &found)
		return err
	})
	return found.shown(), err
}

func (p vendorPart) unsubscribe(ctx context.Context, t *driver.Target, args model.Object) (any, error) {
	return nil, p.onSubscription(ctx, t, args, (*conn).delete)
}

func (p vendorPart) subscriptions(ctx context.Context, t *driver.Target, _ model.Object) (any, error) {
	type reference struct {
		ID common.Link `json:"@odata.id"`
	}
	type collection struct {
		reference
		Members []reference
		Count   int `json:"Members@odata.count"`
	}
	return call(ctx, p.d, t, func(c *conn) (collection, error) {
		link, members, err := c.subscriptions()
		shown := collection{reference{link}, []reference{}, len(members)}
		for _, member := range members {
			shown.Members = append(shown.Members, reference{member})
		}
		return shown, err
	})
}
