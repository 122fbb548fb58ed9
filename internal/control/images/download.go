package images

import (
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/ingot-metal/ingot/internal/agent/image"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// StallTimeout is how long the sender of an image may be silent.
	StallTimeout = time.Minute
	// maxChecksumFile is in bytes.
	maxChecksumFile = 4 << 20
	maxRedirects    = 10
)

// expectation hashes what is written to it, if a checksum was given.
type expectation struct {
	sum  hash.Hash
	want string
}

func newExpectation(checksum string) (expectation, error) {
	e := expectation{want: strings.ToLower(strings.TrimSpace(checksum))}
	digest, err := hex.DecodeString(e.want)
	switch {
	case checksum == "":
	case err == nil && len(digest) == sha256.Size:
		e.sum = sha256.New()
	case err == nil && len(digest) == sha512.Size:
		e.sum = sha512.New()
	default:
		return e, model.Invalid.Errorf("The checksum must be a SHA-256 or SHA-512 in hexadecimal. For an image at a URL, it may be the URL of a file of them.")
	}
	return e, nil
}

func (e expectation) Write(p []byte) (int, error) {
	if e.sum == nil {
		return len(p), nil
	}
	return e.sum.Write(p)
}

func (e expectation) verify() error {
	if e.sum == nil {
		return nil
	}
	if got := hex.EncodeToString(e.sum.Sum(nil)); got != e.want {
		return model.Invalid.Errorf("The image is refused: its checksum is %s, not %s.", got, e.want)
	}
	return nil
}

// Download opens the image at a URL. checksum may be the URL of a checksum
// file. The caller closes the body once it has read the source.
func Download(ctx context.Context, location, checksum string) (source Source, body io.Closer, err error) {
	u, isWeb := webURL(location)
	if !isWeb {
		return Source{}, nil, model.Invalid.Errorf("The url must start with http:// or https://.")
	}
	if u.Scheme == "http" && checksum == "" {
		return Source{}, nil, model.Invalid.Errorf("Anyone on the way could change an image at an http URL, so it needs a checksum.")
	}
	if _, isFile := webURL(checksum); isFile {
		if checksum, err = lookUpChecksum(ctx, checksum, path.Base(u.Path)); err != nil {
			return Source{}, nil, err
		}
	}
	response, err := get(ctx, location)
	if err != nil {
		return Source{}, nil, err
	}
	return Source{Reader: response.Body, Size: response.ContentLength, Checksum: checksum}, response.Body, nil
}

func webURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

func lookUpChecksum(ctx context.Context, location, name string) (string, error) {
	response, err := get(ctx, location)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	file, err := io.ReadAll(io.LimitReader(response.Body, maxChecksumFile+1))
	if err != nil {
		return "", cannotFetch(location, err)
	}
	if len(file) > maxChecksumFile {
		return "", cannotFetch(location, fmt.Errorf("a checksum file can have at most %d MiB", maxChecksumFile>>20))
	}
	digest, err := image.FindDigest(string(file), name, "")
	if err != nil {
		return "", model.Invalid.Errorf("The checksum file %s cannot be used: %w", shown(location), err)
	}
	return digest, nil
}

func get(ctx context.Context, location string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, cannotFetch(location, err)
	}
	dialer := &net.Dialer{Timeout: StallTimeout, Control: func(_, address string, _ syscall.RawConn) error { return checkDestination(address) }}
	client := http.Client{CheckRedirect: checkRedirect, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, TLSHandshakeTimeout: StallTimeout, ResponseHeaderTimeout: StallTimeout,
		// The checksum is that of the file as it is stored.
		DisableCompression: true, DisableKeepAlives: true,
	}}
	response, err := client.Do(request)
	if err != nil {
		return nil, cannotFetch(location, err)
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close() // Nothing was read.
		return nil, cannotFetch(location, fmt.Errorf("it answered with status %d", response.StatusCode))
	}
	response.Body = unlessStalled(response.Body)
	return response, nil
}

// checkDestination keeps a mirror from sending the server to where clouds hand out a host's credentials.
func checkDestination(address string) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if to.Addr().Unmap().IsLinkLocalUnicast() {
		return errors.New("it leads to a link-local address")
	}
	return nil
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	if earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects from https to http")
	}
	// The first URL's query may be a secret.
	next.Header.Del("Referer")
	return nil
}

func shown(location string) string { return model.Shorten(model.Redact(location), 400) }

func cannotFetch(location string, cause error) error {
	if wrapped, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapped.Err
	}
	return model.Invalid.Errorf("The server cannot fetch %s: %s", shown(location), model.Redact(cause.Error()))
}

// watched is a reply's body that is closed if a read of it stalls.
type watched struct{ io.ReadCloser }

func unlessStalled(body io.ReadCloser) io.ReadCloser { return watched{body} }

func (w watched) Read(p []byte) (int, error) {
	timer := time.AfterFunc(StallTimeout, func() { _ = w.Close() })
	n, err := w.ReadCloser.Read(p)
	if !timer.Stop() {
		return n, fmt.Errorf("nothing came for %s", StallTimeout)
	}
	return n, err
}
