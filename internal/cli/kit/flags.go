package kit

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rcadm/rcadm/internal/timespec"
	"github.com/rcadm/rcadm/pkg/backend"
)

// ParsedFlag is a flag whose value is checked as the command line is read. It is never empty, because
// an unset variable in a script must not fall back to a default that grants more.
type ParsedFlag struct {
	// Kind is what help calls the value, unless the usage names it in backquotes.
	Kind  string
	Parse func(text string) error
	// Repeats is true if Parse keeps every value. Any other flag refuses a second one.
	Repeats bool
}

func (f ParsedFlag) String() string { return "" }

// Type implements pflag.Value.
func (f ParsedFlag) Type() string { return f.Kind }

// Set implements pflag.Value.
func (f ParsedFlag) Set(text string) error {
	if text == "" {
		return EmptyFlagError()
	}
	return f.Parse(text)
}

// EmptyFlagError returns the error for a flag whose value is empty.
func EmptyFlagError() error {
	return errors.New("it is empty; if it comes from a variable, check that the variable is set")
}

// TextFlag declares a flag that may be left out but not left empty.
func TextFlag(flags *pflag.FlagSet, target *string, name, usage string) {
	flags.Var(ParsedFlag{Kind: "string", Parse: func(text string) error {
		*target = text
		return nil
	}}, name, usage)
}

// NamesFlag declares a flag that takes comma lists and may repeat.
func NamesFlag(flags *pflag.FlagSet, target *[]string, name, usage string) {
	flags.Var(ParsedFlag{Kind: "names", Repeats: true, Parse: func(text string) error {
		*target = append(*target, SplitNames(text)...)
		return nil
	}}, name, usage)
}

// SplitNames reads arguments that may be comma lists. An empty name stays, for the client to refuse.
func SplitNames(lists ...string) []string {
	var names []string
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// DurationFlag declares a flag that takes 90m, 12h, 30d or 2w. The target holds its default.
func DurationFlag(flags *pflag.FlagSet, target *time.Duration, name, usage string) {
	flags.Var(durationValue(target, timespec.ParseDuration), name, usage)
}

// SecondsFlag is DurationFlag for a session's length or a time-out, where a bare number means seconds.
func SecondsFlag(flags *pflag.FlagSet, target *time.Duration, name, usage string) {
	flags.Var(durationValue(target, timespec.ParseSeconds), name, usage)
}

func durationValue(target *time.Duration, parse func(string) (time.Duration, error)) ParsedFlag {
	return ParsedFlag{Kind: "duration", Parse: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

// ExpiryFlag declares --expiry. The target stays as it is if the flag is left out.
func ExpiryFlag(flags *pflag.FlagSet, target **timespec.Expiry) {
	flags.Var(ParsedFlag{Kind: "when", Parse: func(text string) error {
		expiry, err := timespec.ParseExpiry(text)
		*target = &expiry
		return err
	}}, "expiry", "when the key ends: a duration (30d), a date, an RFC 3339 time or never")
}

// ServerNames is how help lists what ServersFlag takes.
const ServerNames = "minio, rustfs, minio@RELEASE, rustfs@RELEASE or rcadm"

// ServerFlag declares a flag that takes one kind of server.
func ServerFlag(flags *pflag.FlagSet, target **backend.Server, name, usage string) {
	flags.Var(ParsedFlag{Kind: "server", Parse: func(text string) (err error) {
		*target, err = backend.Parse(text)
		return err
	}}, name, usage)
}

// ServersFlag declares a flag that takes kinds of server, as a comma list or by repeating.
func ServersFlag(flags *pflag.FlagSet, target *[]*backend.Server, name, usage string) {
	flags.Var(ParsedFlag{Kind: "servers", Repeats: true, Parse: func(text string) error {
		for _, name := range SplitNames(text) {
			server, err := backend.Parse(name)
			if err != nil {
				return err
			}
			*target = append(*target, server)
		}
		return nil
	}}, name, usage)
}

// Require marks flags that the command cannot run without.
func Require(command *cobra.Command, names ...string) {
	for _, name := range names {
		_ = command.MarkFlagRequired(name) // It fails only for a flag that does not exist.
	}
}

// FlagAlias makes the flag called name answer to a second name.
func FlagAlias(flags *pflag.FlagSet, name, alias string) {
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, given string) pflag.NormalizedName {
		if given == alias {
			given = name
		}
		return pflag.NormalizedName(given)
	})
}
