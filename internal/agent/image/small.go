package image

import (
	"context"
	"errors"
)

// Fetch downloads a file of at most limit bytes, with the retries of an image.
func (w Writer) Fetch(ctx context.Context, location string, limit int64) ([]byte, error) {
	if !isURL(location) {
		return nil, errors.New("the URL must be http or https")
	}
	return w.getSmall(ctx, location, limit)
}
