package redfish

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// vital names the properties that must have their type, because leaving one out
// would read as good news: no drives, no failure, nothing pending.
var vital = []string{
	"@odata.type", "Members", "Members@odata.nextLink",
	"PowerState", "Boot", "BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode",
	"SecureBootEnable", "Inserted", "Image",
	"TaskState", "TaskStatus", "JobState", "JobStatus", "Messages", "@Redfish.Settings", "ResetBiosToDefaultsPending",
	"Drives", "DataDrives", "LogicalDrives", "RAIDType", "VolumeType", "SmartStorageConfig", "DiskDriveStatusReasons",
}

// decode reads a BMC's document. A value of the wrong type is converted if it
// plainly means one of the right type, and otherwise left out, unless it is vital.
func decode(document []byte, v any) error {
	if json.Unmarshal(document, v) == nil {
		return nil
	}
	lenient := jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(decodeProperty))
	return jsonv2.Unmarshal(document, v, jsonv1.DefaultOptionsV1(), lenient)
}

// decodeFirst passes over whatever a BMC sends after the document.
func decodeFirst(body io.Reader, v any) error {
	var document json.RawMessage
	if err := json.NewDecoder(body).Decode(&document); err != nil {
		return err
	}
	return decode(document, v)
}

// decodeProperty leaves a container of the right kind to the library, which
// then calls it for each thing inside.
func decodeProperty(decoder *jsontext.Decoder, pointer any) error {
	target := reflect.ValueOf(pointer).Elem()
	if decoder.StackDepth() == 0 || opens(target.Type(), decoder.PeekKind()) {
		return jsonv2.SkipFunc
	}
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if assign(target, value) {
		return nil
	}
	if name := propertyAt(decoder.StackPointer()); slices.Contains(vital, name) {
		return fmt.Errorf("%s has the wrong type", name)
	}
	if !slices.ContainsFunc(conversions(value), func(other string) bool { return assign(target, []byte(other)) }) {
		target.SetZero()
	}
	return nil
}

// opens reports whether a type is filled, part by part, from JSON of this kind.
func opens(t reflect.Type, kind jsontext.Kind) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return false
	}
	isObject := t.Kind() == reflect.Struct || t.Kind() == reflect.Map
	return (isObject && kind == '{') || (t.Kind() == reflect.Slice && kind == '[')
}

// assign leaves target alone if the value does not fit it.
func assign(target reflect.Value, value []byte) bool {
	fresh := reflect.New(target.Type())
	if json.Unmarshal(value, fresh.Interface()) != nil {
		return false
	}
	target.Set(fresh.Elem())
	return true
}

// propertyAt takes an item of a list for a part of the list's property.
func propertyAt(path jsontext.Pointer) string {
	if _, err := strconv.Atoi(path.LastToken()); err == nil {
		path = path.Parent()
	}
	return path.LastToken()
}

// conversions lists what a value may have been meant as: the number or boolean
// in a string, a number as a string, or a whole number without its ".0".
func conversions(value jsontext.Value) []string {
	var found []string
	text := string(value)
	switch value.Kind() {
	case '"':
		text = strings.ToLower(strings.Trim(text, `" `))
		found = append(found, text)
	case '0':
		found = append(found, strconv.Quote(text))
	}
	if whole, fraction, ok := strings.Cut(text, "."); ok && strings.Trim(fraction, "0") == "" {
		found = append(found, whole)
	}
	return found
}
