package orderfile

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/seckill/seckill"
	"github.com/seckill/seckill/cmd/seckillctl/internal/typed"
)

// A record is one JSON object of a file: an order, or the first or last line of an export. Fields
// that can be written in several ways stand in for those of the Order.
type record struct {
	seckill.Order
	ID         json.RawMessage `json:"id"`
	Quantity   number          `json:"quantity"`
	SaleStock  number          `json:"sale_stock"`
	CreatedAt  string          `json:"created_at"`
	UpdatedAt  string          `json:"updated_at"`
	ExpiresAt  string          `json:"expires_at"`
	WrittenOff boolean         `json:"written_off"`
	Imported   boolean         `json:"imported"`
	Quotas     []struct {
		Name    string `json:"name"`
		NameHex string `json:"name_hex"`
		Max     number `json:"max"`
		Units   number `json:"units"`
	} `json:"quotas"`

	// sqlsink's table has Unix milliseconds.
	CreatedAtMs number `json:"created_at_ms"`
	UpdatedAtMs number `json:"updated_at_ms"`
	ExpiresAtMs number `json:"expires_at_ms"`

	// Query writes users' text in hexadecimal.
	SaleIDHex         string `json:"sale_id_hex"`
	UserIDHex         string `json:"user_id_hex"`
	IdempotencyKeyHex string `json:"idempotency_key_hex"`
	MetadataHex       string `json:"metadata_hex"`
	PaymentIDHex      string `json:"payment_id_hex"`

	Export string `json:"seckill_export"`
	Count  number `json:"seckill_count"`

	names []string // of the object's fields, in lower case
}

// A number is the text of a JSON number, or of a string, as which some drivers write a BIGINT. It is empty for null.
type number string

func (n *number) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		*n = number(bytes.Trim(text, `"`))
	}
	return nil
}

// A boolean is the text of one. SQLite and MySQL write 0 and 1.
type boolean = number

// knownNames are those of a record's fields.
var knownNames = func() map[string]bool {
	known := map[string]bool{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[record]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		known[name] = true
	}
	return known
}()

func (r record) fromQuery() bool { return r.UserIDHex != "" }

// decodeRecord takes a valid JSON object. It refuses a field that stands twice, as in the row of a
// join, of which package json would keep the last.
func decodeRecord(object []byte) (r record, err error) {
	fields := json.NewDecoder(bytes.NewReader(object))
	_, _ = fields.Token() // nothing here can fail on valid JSON
	for fields.More() {
		token, _ := fields.Token()
		_ = fields.Decode(new(json.RawMessage))
		name := strings.ToLower(token.(string))
		if slices.Contains(r.names, name) {
			return r, fmt.Errorf("the field %.40q stands twice", name)
		}
		r.names = append(r.names, name)
	}

	err = json.Unmarshal(object, &r)
	if wrong := new(json.UnmarshalTypeError); errors.As(err, &wrong) { // its message speaks of Go's types
		err = fmt.Errorf("%s cannot be a JSON %s", strings.TrimPrefix(wrong.Field, "Order."), wrong.Value)
	}
	return r, err
}

func (r record) order() (seckill.Order, error) {
	o := r.Order
	o.State = seckill.State(strings.ToLower(string(o.State)))
	for _, field := range []struct {
		name    string
		missing bool
	}{
		{"id", r.ID == nil}, {"sale_id", o.SaleID+r.SaleIDHex == ""}, {"user_id", o.UserID+r.UserIDHex == ""}, {"state", o.State == ""},
		{"created_at", r.CreatedAt == "" && r.CreatedAtMs == ""}, {"updated_at", r.UpdatedAt == "" && r.UpdatedAtMs == ""},
	} {
		if field.missing {
			return o, fmt.Errorf("the order has no %s", field.name)
		}
	}
	err := cmp.Or(
		o.ID.UnmarshalJSON(r.ID),
		setNumber(&o.Quantity, "quantity", r.Quantity),
		setNumber(&o.SaleStock, "sale_stock", cmp.Or(r.SaleStock, "0")),
		setTime(&o.CreatedAt, "created_at", r.CreatedAt, r.CreatedAtMs),
		setTime(&o.UpdatedAt, "updated_at", r.UpdatedAt, r.UpdatedAtMs),
		setTime(&o.ExpiresAt, "expires_at", r.ExpiresAt, r.ExpiresAtMs),
		setText(&o.SaleID, "sale_id", r.SaleIDHex),
		setText(&o.UserID, "user_id", r.UserIDHex),
		setText(&o.IdempotencyKey, "idempotency_key", r.IdempotencyKeyHex),
		setText(&o.Metadata, "metadata", r.MetadataHex),
		setText(&o.PaymentID, "payment_id", r.PaymentIDHex),
		setBoolean(&o.WrittenOff, "written_off", r.WrittenOff),
		setBoolean(&o.Imported, "imported", r.Imported),
	)
	quotas := make([]seckill.Quota, len(r.Quotas))
	for i, written := range r.Quotas {
		q := &quotas[i]
		q.Name = written.Name
		err = cmp.Or(err, setText(&q.Name, "name", written.NameHex),
			setNumber(&q.Max, "max in a quota", written.Max), setNumber(&q.Units, "units in a quota", written.Units))
	}
	o.Quotas = seckill.NewQuotas(quotas...)
	return o, err
}

func setNumber[T int | int64](into *T, field string, text number) (err error) {
	if text == "" {
		return fmt.Errorf("the order has no %s", field)
	}
	if *into, err = typed.Whole[T](string(text)); err != nil {
		return fmt.Errorf("%s is %.40q; %w", field, text, err)
	}
	return nil
}

func setBoolean(into *bool, field string, text boolean) (err error) {
	if *into, err = strconv.ParseBool(string(cmp.Or(text, "false"))); err != nil {
		return fmt.Errorf("%s is %.40q; want true or false", field, text)
	}
	return nil
}

func setTime(into *time.Time, field, text string, unixMillis number) (err error) {
	switch {
	case text != "" && unixMillis != "":
		return fmt.Errorf("the order has both %s and %[1]s_ms", field)
	case unixMillis != "":
		var millis int64
		err = setNumber(&millis, field+"_ms", unixMillis)
		*into = time.UnixMilli(millis).UTC()
	case text != "":
		if *into, err = typed.Time(text); err != nil {
			return fmt.Errorf("%s is %.60q; %w", field, text, err)
		}
	}
	return err
}

func setText(into *string, field, digits string) error {
	text, err := hex.DecodeString(digits)
	switch {
	case err != nil:
		return fmt.Errorf("%s_hex is not hexadecimal", field)
	case *into != "" && digits != "":
		return fmt.Errorf("the order has both %s and %[1]s_hex", field)
	}
	*into += string(text)
	return nil
}
