package inspection

import (
	"encoding/json"
	"strconv"
)

// extraHardware turns records such as ["disk", "sda", "size", "40"] in the
// member data into nested objects in the member extra.
func extraHardware(w *work) error {
	data, collected := w.pluginData["data"]
	if !collected {
		return nil
	}
	strict := w.options.ExtraHardwareStrict
	if strict {
		delete(w.pluginData, "data")
	}
	var records [][]json.RawMessage
	if isTable := json.Unmarshal(data, &records) == nil; !isTable {
		return nil
	}
	nested := map[string]map[string]map[string]json.RawMessage{}
	for _, record := range records {
		if strict && len(record) != 4 {
			return nil
		} else if len(record) < 4 {
			continue
		}
		kind, name, key, value := plain(record[0]), plain(record[1]), plain(record[2]), record[3]
		if n, err := strconv.ParseInt(plain(value), 10, 64); err == nil {
			value = strconv.AppendInt(nil, n, 10)
		}
		if nested[kind] == nil {
			nested[kind] = map[string]map[string]json.RawMessage{}
		}
		if nested[kind][name] == nil {
			nested[kind][name] = map[string]json.RawMessage{}
		}
		nested[kind][name][key] = value
	}
	w.note("extra", nested)
	delete(w.pluginData, "data")
	return nil
}

// plain returns a JSON string's text, and other JSON as it is.
func plain(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}
