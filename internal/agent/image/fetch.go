package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const attempts = 3

// transient marks a failure that another download might not meet.
type transient struct{ error }

func (t transient) Unwrap() error { return t.error }

// retry repeats a whole transfer after a transient failure.
func (w Writer) retry(ctx context.Context, transfer func() error) error {
	delays := backoff.ExponentialBackOff{InitialInterval: w.RetryPause, Multiplier: 2, MaxInterval: time.Minute}
	for attempt := 1; ; attempt++ {
		err := transfer()
		if attempt == attempts || !errors.As(err, &transient{}) {
			return err
		}
		w.Log.Warn("download failed; trying again", "error", err)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delays.NextBackOff()):
		}
	}
}

func isURL(s string) bool {
	s = strings.ToLower(s[:min(len(s), 8)])
	return strings.HasPrefix(s, "http://") || strings.HasPrefix(s, "https://")
}

// publishedKey is the folder that keeps the URL of a file on Ingot's server from being guessed.
var publishedKey = regexp.MustCompile(`/[A-Z2-7]{26,}/`)

// redact drops the parts of a URL that carry credentials.
func redact(location string) string {
	u, err := url.Parse(location)
	if err != nil || u.Opaque != "" {
		return "(a malformed URL)"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: publishedKey.ReplaceAllString(u.Path, "/KEY/")}).String()
}

// authorized returns a Writer that sends an Authorization header to the scheme,
// host and port of location. A registry's redirect to its storage gets none.
func (w Writer) authorized(location, authorization string) Writer {
	origin, err := url.Parse(location)
	if err != nil || authorization == "" {
		return w
	}
	w.Client = new(*w.Client)
	w.Client.Transport = authorizer{cmp.Or(w.Client.Transport, http.DefaultTransport), origin, authorization}
	return w
}

type authorizer struct {
	next   http.RoundTripper
	origin *url.URL
	value  string
}

func (a authorizer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme == a.origin.Scheme && req.URL.Host == a.origin.Host {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", a.value)
	}
	return a.next.RoundTrip(req)
}

var errStalled = errors.New("the server stopped sending")

// download is a response body that gives up when the server stalls.
type download struct {
	// size is -1 if the server does not say.
	size int64
	// progress, if set, hears how many bytes have come.
	progress func(done, total int64)
	done     int64

	name   string
	body   io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	idle   time.Duration
	timer  *time.Timer
}

func (w Writer) get(ctx context.Context, location string) (*download, error) {
	d := &download{name: redact(location), idle: w.IdleTimeout}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	req, err := http.NewRequestWithContext(d.ctx, http.MethodGet, location, nil)
	if err != nil || !isURL(location) {
		d.cancel(nil)
		return nil, fmt.Errorf("cannot download %s: it is not a valid http or https URL", d.name)
	}
	// The checksum covers the bytes as they are stored.
	req.Header.Set("Accept-Encoding", "identity")
	// A proxy's copy may be of an earlier image at this URL.
	req.Header.Set("Cache-Control", "max-age=0")
	d.timer = time.AfterFunc(d.idle, func() { d.cancel(errStalled) })
	resp, err := w.Client.Do(req) //nolint:bodyclose // closed by download.Close
	d.timer.Stop()
	if err != nil {
		defer d.cancel(nil)
		return nil, d.failure("is unreachable", err)
	}
	d.body, d.size = resp.Body, resp.ContentLength
	if code := resp.StatusCode; code != http.StatusOK {
		d.Close()
		err := fmt.Errorf("cannot download %s: it is unreachable: HTTP %d %s", d.name, code, http.StatusText(code))
		if code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
			return nil, transient{err}
		}
		return nil, err
	}
	return d, nil
}

func (d *download) failure(what string, err error) error {
	// These two kinds of error quote a whole URL.
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	if strings.Contains(err.Error(), "Location header") {
		err = errors.New("it redirects to a malformed URL")
	}
	if cause := context.Cause(d.ctx); cause != nil {
		err = cause
	}
	return transient{fmt.Errorf("cannot download %s: it %s: %w", d.name, what, err)}
}

// Read times only the server: a slow disk between reads is no stall.
func (d *download) Read(p []byte) (int, error) {
	d.timer.Reset(d.idle)
	n, err := d.body.Read(p)
	d.timer.Stop()
	if d.done += int64(n); d.progress != nil {
		d.progress(d.done, max(d.size, 0))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.failure("was cut short", err)
	}
	return n, err
}

func (d *download) Close() {
	d.body.Close()
	d.cancel(nil)
}

// getSmall downloads something that is kept in memory.
func (w Writer) getSmall(ctx context.Context, location string, limit int64) (data []byte, err error) {
	err = w.retry(ctx, func() error {
		d, err := w.get(ctx, location)
		if err != nil {
			return err
		}
		defer d.Close()
		data, err = readLimited(d, limit)
		return err
	})
	return data, err
}

func readLimited(r io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("too large: the limit is %d MiB", limit>>20)
	}
	return data, err
}

// fill reads until p is full or r ends. Unlike io.ReadFull it cannot mistake a
// broken connection for the end.
func fill(r io.Reader, p []byte) ([]byte, error) {
	for n := 0; n < len(p); {
		got, err := r.Read(p[n:])
		n += got
		if errors.Is(err, io.EOF) && !errors.As(err, &transient{}) {
			return p[:n], nil
		} else if err != nil {
			return nil, err
		}
	}
	return p, nil
}
