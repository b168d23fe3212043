package store

import "github.com/seckill/seckill/internal/model"

// hashTags[i] falls in the middle of the i-th sixteenth of a cluster's slots, so that partitions spread
// evenly over nodes that hold equal ranges.
var hashTags = [model.Shards]string{
	"giq", "mws", "kld", "arf", "dni", "eoi", "rvn", "acd",
	"gxm", "eow", "rvp", "acz", "gio", "fho", "ceb", "arx",
}

// KeyBase returns what a partition's keys start with, in every format.
func KeyBase(prefix string, partition int) string { return prefix + ":{" + hashTags[partition] + "}:" }

// keyNames returns a partition's keys, in the order of base.lua. No sale's ID is in any of them.
func keyNames(prefix string, partition int) []string {
	keys := []string{"state", "queue", "due", "lines", "sales", "parked"}
	for i, name := range keys {
		keys[i] = KeyBase(prefix, partition) + "v3:" + name
	}
	return keys
}

// The first letters of the fields of state. base.lua has the same.
const (
	saleField       = "s"
	settingsField   = "t"
	writtenOffField = "o"
	buyerField      = "u"
	quotaField      = "q"
	placeField      = "w"
	parkedField     = "p"
	memberField     = "i"
	receiptField    = "r"
)

// fields lists those that a script reads as it begins, in JSON, which Redis decodes for less than it takes
// arguments. Each has a comma before it. It is written by hand, since it is on the path of every purchase.
type fields []byte

// add adds a field of the partition, or with a sale's ID as the name, of that sale.
func (f fields) add(kind, name string) fields {
	return append(appendEscaped(append(append(f, `,"`...), kind...), name), '"')
}

// addIn adds the field of a user or a quota in a sale.
func (f fields) addIn(kind, saleID, name string) fields {
	f = appendEscaped(append(append(f, `,"`...), kind...), saleID)
	return append(appendEscaped(append(f, `\u0000`...), name), '"')
}

// addOrder adds the fields of an order's block and of its change.
func (f fields) addOrder(blockName string, index int) fields {
	return f.add("", blockName).add(blockName, changeSuffix(index))
}

func changeSuffix(index int) string { return "." + hexDigits[index:index+1] }

const hexDigits = "0123456789abcdef"

// appendEscaped appends valid UTF-8 as it stands within JSON's quotes.
func appendEscaped(text []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			text = append(text, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		} else {
			text = append(text, c)
		}
	}
	return text
}
