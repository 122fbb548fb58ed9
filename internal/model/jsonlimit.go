package model

// JSONShape describes JSON text by what it takes to decode it. The three bytes
// "{}," can become a record of hundreds, so the text's length says little.
type JSONShape struct {
	// Depth is the deepest nesting of lists and objects.
	Depth int
	// Values counts the items of all lists and the members of all objects. An
	// empty list or object counts as having one.
	Values int
	// Widest is the most items or members that one list or object has.
	Widest int
}

// measuredLevels is the nesting down to which lists are told apart. Deeper ones
// count toward the list that holds them.
const measuredLevels = 64

// MeasureJSON finds the shape of text without decoding it or allocating. Text
// that is not JSON gets a shape too, and is left for the decoder to refuse.
func MeasureJSON[S ~string | ~[]byte](text S) JSONShape {
	var shape JSONShape
	var widths [measuredLevels + 1]int
	level, quoted := 0, false
	countValue := func() {
		at := min(level, measuredLevels)
		widths[at]++
		shape.Values++
		shape.Widest = max(shape.Widest, widths[at])
	}
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case quoted:
		case b == '{' || b == '[':
			level++
			shape.Depth = max(shape.Depth, level)
			if level <= measuredLevels {
				widths[level] = 0
			}
			countValue()
		case b == '}' || b == ']':
			level = max(level-1, 0)
		case b == ',':
			countValue()
		}
	}
	return shape
}

// JSONLimit bounds the fields of a JSONShape that have the same names.
type JSONLimit struct{ Values, Widest int }

// Check returns an error of kind TooLarge, whose text continues a sentence
// about the JSON, such as "The reply ".
func (l JSONLimit) Check(shape JSONShape) error {
	switch {
	case shape.Widest > l.Widest:
		return TooLarge.Errorf("has a list or object of more than %d items", l.Widest)
	case shape.Values > l.Values:
		return TooLarge.Errorf("holds more than %d values", l.Values)
	}
	return nil
}

// CheckReply is Check for what an agent, a BMC or another service has sent.
func CheckReply(reply []byte) error {
	return JSONLimit{Values: 1_000_000, Widest: 50_000}.Check(MeasureJSON(reply))
}
