package client

import (
	"reflect"
	"testing"

	"github.com/ingot-metal/ingot/internal/model/schema"
)

func TestACertificateEntryHasOnlyDeclaredFields(t *testing.T) {
	for field := range reflect.TypeFor[CertificateEntry]().Fields() {
		if _, err := schema.Certificates.Field(schema.Unrestricted(), field.Tag.Get("json")); err != nil {
			t.Error(err)
		}
	}
}
