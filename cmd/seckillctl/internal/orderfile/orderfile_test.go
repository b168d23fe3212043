package orderfile

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf16"

	"github.com/seckill/seckill"
)

// Both orders were made at 2030-01-01T00:00:00Z.
const (
	ann = `{"id":1084310879521996929,"sale_id":"tea","user_id":"ann","quantity":1,"state":"pending",` +
		`"created_at_ms":1893456000000,"updated_at_ms":1893456000000,"expires_at_ms":1893456900000,"metadata":"} ] {","sale_stock":5,"quotas":[{"name":"42","max":3,"units":1}]}`
	bob = `{"id":1084310879521996930,"sale_id":"tea","user_id":"bob🎁","quantity":2,"state":"confirmed",` +
		`"created_at_ms":1893456000000,"updated_at_ms":1893456060000,"expires_at_ms":null,"quotas":null,"sale_stock":5}`
	both     = ann + "\n" + bob + "\n"
	exported = Opening + "\n" + both + count
	count    = `{"seckill_count":2}` + "\n"

	annRounded = "1084310879521996900"
)

// queried is the same two as Query writes them.
var queried = strings.NewReplacer(
	`"user_id":"ann"`, `"user_id_hex":"616E6E"`, `"user_id":"bob🎁"`, `"user_id_hex":"626f62f09f8e81"`,
).Replace(both) + count

type reading struct {
	orders   []seckill.Order
	warnings []string
	err      error
}

func read(text string, trusted bool) (r reading) {
	file := File{Name: "file", Trusted: trusted, Warn: func(doubt string) { r.warnings = append(r.warnings, doubt) }}
	for order, err := range file.Orders(iotest.OneByteReader(strings.NewReader(text))) {
		r.orders, r.err = append(r.orders, order), err
	}
	return r
}

func (r reading) mustFailWith(t *testing.T, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !errors.As(r.err, new(Error)) || !strings.Contains(r.err.Error(), want) {
			t.Errorf("got %v, want %q", r.err, want)
		}
	}
}

func indented(text string) string {
	var out bytes.Buffer
	_ = json.Indent(&out, []byte(text), "", "  ") // a failure leaves no orders, which the test notices
	return out.String() + "\n"
}

func inUTF16(order binary.ByteOrder, text string) string {
	encoded, _ := binary.Append(nil, order, utf16.Encode([]rune("\uFEFF"+text))) // numbers cannot fail
	return string(encoded)
}

func TestLayoutsGiveTheSameOrders(t *testing.T) {
	made := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	want := []seckill.Order{
		{ID: 1084310879521996929, SaleID: "tea", UserID: "ann", Quantity: 1, State: seckill.Pending,
			CreatedAt: made, UpdatedAt: made, ExpiresAt: made.Add(15 * time.Minute), Metadata: "} ] {", SaleStock: 5,
			Quotas: seckill.NewQuotas(seckill.Quota{Name: "42", Max: 3, Units: 1})},
		{ID: 1084310879521996930, SaleID: "tea", UserID: "bob🎁", Quantity: 2, State: seckill.Confirmed,
			CreatedAt: made, UpdatedAt: made.Add(time.Minute), SaleStock: 5},
	}
	array := "[" + ann + ", " + bob + "]"
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(exported) }
	for name, text := range map[string]string{
		"export":          exported,
		"one line":        ann + bob + count,
		"indented":        indented(ann) + indented(bob) + count,
		"array":           array + count,
		"indented array":  indented("[" + Opening + "," + ann + "," + bob + "," + count + "]"),
		"joined arrays":   "[" + ann + "]\n[]\n[" + bob + "]" + count,
		"no last newline": strings.TrimSpace(exported),
		"mark and CRLF":   "\uFEFF" + with("\n", "\r\n \r\n"),
		"UTF-16LE":        inUTF16(binary.LittleEndian, exported),
		"UTF-16BE":        inUTF16(binary.BigEndian, exported),
		"escapes":         with("🎁", `\uD83C\udf81`),
		"capitals":        with("pending", "PENDING", "confirmed", "Confirmed", "user_id", "USER_ID"),
		"fractions":       with(`"quantity":1`, `"quantity":1.0`, `"max":3`, `"max":3.0`, "900000,", "900000.0,", ":2}", ":2.0}"),
		"quoted numbers":  with(`"quantity":2`, `"quantity":"2"`, "1893456900000", `"1893456900000"`),
		"times as text":   with(`"created_at_ms":1893456000000`, `"created_at":"2030-01-01 08:00:00.000+08"`),
		"sqlite3":         queried,
		"mysql":           "seckill_dump\r\n" + queried,
		"psql":            "   seckill_dump   \n-------\n " + strings.ReplaceAll(queried, "\n", "\n ") + "(3 行记录)\n\n",
	} {
		got := read(text, false)
		if got.err != nil || got.warnings != nil || !slices.Equal(got.orders, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	for _, text := range []string{strings.TrimSpace(exported), strings.TrimSpace(queried), "[" + ann + ",\n" + bob + "]"} {
		for end := 1; end < len(text); end++ {
			read(text[:end], true).mustFailWith(t, "cut short")
		}
	}
	_, withoutAnn, _ := strings.Cut(queried, "\n")
	read(withoutAnn, true).mustFailWith(t, "line 2: ", "count is 2, but it has 1")
	read(strings.Replace(exported, ann, "", 1), true).mustFailWith(t, "count is 2, but it has 1")
	read(Opening+ann+exported, true).mustFailWith(t, "cut short")
	if joined := read(queried+both+queried+both+exported, false); joined.err != nil {
		t.Errorf("joined files: %v", joined.err)
	}
}

func TestFaultNamesTheLineWhereItsOrderBegins(t *testing.T) {
	first := indented(ann)
	line := fmt.Sprintf("file, line %d: ", strings.Count(first, "\n")+1)
	read(first+indented(strings.Replace(bob, `"quantity":2,`, "", 1)), false).mustFailWith(t, line, "no quantity")
	read(indented("["+ann+",{}]"), false).mustFailWith(t, fmt.Sprintf("line %d: ", strings.Count(first, "\n")+2), "no id")
}

func TestDoubtfulOrdersNeedTrust(t *testing.T) {
	for _, test := range []struct{ old, replacement, want string }{
		{"000,", ",", "created_at is 1970"},
		{"1893456900000", "1893456900", "expires_at is 1970"},
		{"1893456900000", "1893456900000000", "expires_at is 61971"},
		{`"updated_at_ms":1893456000000`, `"updated_at_ms":1893456000`, "updated_at is 1970"},
		{`"created_at_ms":1893456000000`, `"created_at":"2030-01-01 00:00+08"`, "was made at 2030-01-01T00:00:00Z"},
		{"1084310879521996929", annRounded, "look rounded"},
		{`,"quotas":[{"name":"42","max":3,"units":1}]`, "", "quotas are in another table"},
	} {
		text := strings.ReplaceAll(ann, test.old, test.replacement)
		read(text, false).mustFailWith(t, test.want, "-trust-file")
		if trusted := read(text, true); trusted.err != nil || !strings.Contains(fmt.Sprint(trusted.warnings), test.want) {
			t.Errorf("%s, trusted: %+v", test.want, trusted)
		}
	}
}

func TestRoundedIDs(t *testing.T) {
	round := strings.NewReplacer("1084310879521996929", annRounded, "1084310879521996930", annRounded)
	read(round.Replace(both), false).mustFailWith(t, `to user "ann"`, "look rounded")
	exact := strings.NewReplacer("996929", "996928", "996930", "996928")
	read(exact.Replace(both), false).mustFailWith(t, `to user "ann"`)
	read(strings.Replace(ann, "1084310879521996929", "1.0843110795167663e+18", 1), false).mustFailWith(t, "1.0843110795167663e+18")

	for name, text := range map[string]string{
		"beside an exact one": round.Replace(ann) + bob,
		"as a string":         strings.Replace(ann, "1084310879521996929", `"`+annRounded+`"`, 1),
	} {
		if got := read(text, false); got.err != nil {
			t.Errorf("a round ID %s: %v", name, got.err)
		}
	}
}

func TestWhatIsIgnoredOrMissingIsWarnedOfOnce(t *testing.T) {
	got := read(strings.ReplaceAll(both, `"sale_stock"`, `"shop":7,"stock"`), false)
	want := []string{
		"file, line 1: the order has no sale_stock, so a sink will get 0 as its bound against overselling",
		`file, line 1: ignoring the unknown field "shop"`, `file, line 1: ignoring the unknown field "stock"`,
		"file, line 2: it ends without a count of its orders, so nothing shows whether it is whole",
	}
	if got.err != nil || len(got.orders) != 2 || !slices.Equal(got.warnings, want) {
		t.Errorf("got %+v", got)
	}
}

func TestBadOrderIsNamed(t *testing.T) {
	for _, test := range []struct{ old, replacement, want string }{
		{`"ann"`, "42", "user_id cannot be a JSON number"},
		{`"ann"`, `"ann","User_ID":"eve"`, `"user_id" stands twice`},
		{`"ann"`, `"ann","user_id_hex":"65"`, "both user_id and user_id_hex"},
		{`"ann"`, `"ann","created_at":"2030-01-01T00:00Z"`, "both created_at and created_at_ms"},
		{`"user_id"`, `"user_id_hex"`, "not hexadecimal"},
		{`"quantity":1`, `"quantity":1.5`, `quantity is "1.5"`},
		{`"quantity":1`, `"quantity":NaN`, "seckillctl export"},
		{`"max"`, `"max_units"`, "no max in a quota"},
		{`"created_at_ms":1893456000000`, `"created_at":"2030-01-01 00:00"`, "with its zone"},
		{`"ann"`, `"ann"` + strings.Repeat(" ", 1<<20), "1 MiB"},
	} {
		read(bob+"\n"+strings.Replace(ann, test.old, test.replacement, 1), true).mustFailWith(t, "line 2: ", test.want)
	}
}

func TestBrokenCharactersAreRefusedAndNotReplaced(t *testing.T) {
	withUser := func(user string) string { return strings.Replace(ann, "ann", user, 1) }
	for _, text := range []string{
		withUser("Jos\xe9"), "\uFEFF" + withUser("\xd5\xc5"), withUser(`a\ud83c`), withUser(`\uDF81\ud83c`),
		strings.Replace(inUTF16(binary.BigEndian, withUser("🎁")), "\xdf\x81", "", 1),
	} {
		read(text, true).mustFailWith(t, "line 1: ", "broken character")
	}
	for text, want := range map[string]string{
		withUser("\uFFFD"): "\uFFFD", inUTF16(binary.BigEndian, withUser(`\ufffd`)): "\uFFFD", withUser(`\\ud83c`): `\ud83c`,
	} {
		if got := read(text, false); got.err != nil || got.orders[0].UserID != want {
			t.Errorf("got %+v, want the user %q", got, want)
		}
	}
}

func TestFailedReadIsNotTheEnd(t *testing.T) {
	var last error
	file := File{Warn: func(string) {}}
	for _, last = range file.Orders(io.MultiReader(strings.NewReader(both), iotest.ErrReader(errors.New("disk fault")))) {
	}
	reading{err: last}.mustFailWith(t, "disk fault")
}

func TestOtherFilesGetOneMessage(t *testing.T) {
	for _, text := range []string{
		"id,sale_id,user_id\n1,tea,ann", "1;tea;ann lee", "seckill_dump\n\"{\"\"id\"\":1}\"", "   row_to_json \n----\n " + ann,
		"+-----+\n| id |", "-- MariaDB dump", "\x1f\x8b\x08", "no such table: orders", "[[" + ann + "]]", ann + "]", ann + ",",
		`{"metadata":"{\\"size\\":\\"42\\"}"}`, strings.Join(strings.Split(ann, ""), "\x00"),
	} {
		read(text, false).mustFailWith(t, errNotOrders.Error())
	}
}

// An export spells out every Chinese character.
func TestEscapesAddLittleToTheCostOfReading(t *testing.T) {
	allocations := func(metadata string) float64 {
		text := strings.Replace(exported, "} ] {", metadata, 1)
		return testing.AllocsPerRun(10, func() {
			if r := read(text, false); r.err != nil {
				t.Fatal(r.err)
			}
		})
	}
	if plain, escaped := allocations(strings.Repeat("oolong", 300)), allocations(strings.Repeat(`\u8336`, 300)); escaped > plain+100 {
		t.Errorf("300 escapes take %v allocations, and as much plain text %v", escaped, plain)
	}
}
