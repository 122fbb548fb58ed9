package flow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

// maxFetchBytes is more than a vendor's largest bundle of firmware.
const maxFetchBytes = 32 << 30

func (h host) Fetch(ctx context.Context, location, checksum string, w io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, h.job.callbackTimeout())
	defer cancel()
	if err := h.job.fetch(ctx, location, checksum, w); err != nil {
		return fmt.Errorf("fetching %s: %w", model.Shorten(model.Redact(location), 400), err)
	}
	return nil
}

func (f *Flows) fetch(ctx context.Context, location, checksum string, w io.Writer) (err error) {
	var sum driver.Checksum
	if checksum != "" {
		if sum, err = driver.ParseChecksum(checksum); err != nil {
			return err
		}
		w = io.MultiWriter(w, sum)
	}
	source, err := f.openSource(ctx, location)
	if err != nil {
		return err
	}
	defer source.Close()
	switch size, err := io.Copy(w, io.LimitReader(source, maxFetchBytes+1)); {
	case err != nil:
		return err
	case size > maxFetchBytes:
		return model.TooLarge.Errorf("it is larger than %d GiB", maxFetchBytes>>30)
	case checksum != "":
		return sum.Verify()
	}
	return nil
}

func (f *Flows) openSource(ctx context.Context, location string) (io.ReadCloser, error) {
	u, err := url.Parse(location)
	switch {
	case err == nil && (u.Scheme == "file" || u.Scheme == "") && u.Host == "":
		path, err := f.bootFile(u.Path)
		if err != nil {
			return nil, err
		}
		return os.Open(path)
	case err != nil || (u.Scheme != "http" && u.Scheme != "https"):
		return nil, model.Invalid.Errorf("it must be an http, https or file URL")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	// The checksum is that of the file as it is stored.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapped.Err
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the server answered with status %d", response.StatusCode), response.Body.Close())
	}
	return response.Body, nil
}
