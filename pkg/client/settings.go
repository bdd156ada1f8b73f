package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rcadm/rcadm/internal/parallel"
	"github.com/rcadm/rcadm/internal/redact"
	"github.com/rcadm/rcadm/internal/retry"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// SettingChange is what came of changing a plugin or provider.
type SettingChange struct {
	Changed bool `json:"changed"`
	// RestartRequired is true while the server runs with the old setting. MinIO also reports the old one until then.
	RestartRequired bool `json:"restartRequired"`
	Restarted       bool `json:"restarted"`
	// Effect, unless empty, says that sessions and keys end with the change, or do not follow it.
	Effect string `json:"effect,omitempty"`
}

// SettingOptions says how a change is put into force.
type SettingOptions struct {
	// Restart restarts MinIO if it needs that, and waits. The bundled server never needs it.
	// RustFS cannot restart itself, so there it is refused before anything changes.
	Restart bool
}

// siteSettings is a subsystem's settings, and the region that role ARNs hold.
type siteSettings struct {
	settings []wire.Setting
	region   string
}

func (c *Client) settings(ctx context.Context, subsystem string) (site siteSettings, err error) {
	var text wire.Raw
	err = parallel.All(
		func() (err error) {
			text, err = get(ctx, c, wire.GetSettings, url.Values{"key": {subsystem}})
			return err
		},
		func() (err error) { site.region, err = c.Region(ctx); return err },
	)
	if err != nil {
		return site, err
	}
	if site.settings, err = wire.ParseSettings(string(text)); err != nil {
		return site, iam.Errorf(iam.UnexpectedReply, "%s sent settings that cannot be read: %w", c.endpoint, err)
	}
	return site, nil
}

// sendSetting sets or resets a setting, and says whether that is in force already.
func (c *Client) sendSetting(
	ctx context.Context,
	operation wire.Operation[wire.Raw, wire.None],
	setting wire.Setting,
) (applied bool, err error) {
	line, err := setting.Encode()
	if err != nil {
		return false, err
	}
	server, err := c.traits(ctx)
	if err == nil && server.Settings.SplitsAtKeyNames {
		err = setting.CheckNoKeyInValues()
	}
	if err != nil {
		return false, err
	}
	reply, err := exchange(ctx, c, operation, nil, wire.Raw(line))
	if err != nil {
		// The server may repeat the line, or what a directory or plugin answered to its secret.
		failure := iam.AsError(err)
		failure.Message = redact.Text(failure.Message, setting.Secrets()...)
		return false, failure
	}
	return reply.Header.Get(wire.AppliedHeader) == "true", nil
}

func errFixed(what string) error {
	return iam.Errorf(iam.Conflict, "%s is set by the server's flags or environment, which no request overrides", what).
		WithHint("Change it there.")
}

const (
	restartLimit = 2 * time.Minute
	// restartPause also lets the old process stop answering, when all that changed is a secret that cannot be read
	// back.
	restartPause = 250 * time.Millisecond
)

// putInForce restarts MinIO if the change needs that and it was asked for, and waits until inForce says so.
func (c *Client) putInForce(
	ctx context.Context,
	change SettingChange,
	options SettingOptions,
	inForce func(context.Context) (bool, error),
) (SettingChange, error) {
	if !change.RestartRequired || !options.Restart {
		return change, nil
	}
	waiting, stop := context.WithTimeout(ctx, restartLimit)
	defer stop()
	// While it starts, MinIO may refuse good credentials, so no failure is final.
	untilItWorks := func(step func() error) error {
		schedule := retry.Schedule{FirstPause: restartPause / 5, LongestPause: restartPause / 5}
		return schedule.Do(waiting, func(error) bool { return true }, func() error {
			if err := c.Ready(waiting); err != nil {
				return err
			}
			return step()
		})
	}
	err := c.restart(ctx)
	if errors.Is(err, iam.Unreachable) {
		// A busy MinIO can restart before it has replied. That looks like a lost request, so it is asked again.
		err = untilItWorks(func() error { return c.restart(waiting) })
	}
	if err != nil {
		return change, iam.Errorf(iam.AsError(err).Code, "the setting is saved, but the restart failed: %w", err)
	}
	select {
	case <-time.After(restartPause):
	case <-waiting.Done():
	}
	err = untilItWorks(func() error {
		done, err := inForce(waiting)
		if err == nil && !done {
			return iam.NotReady
		}
		return err
	})
	switch {
	case err == nil:
		return SettingChange{Changed: change.Changed, Restarted: true}, nil
	case ctx.Err() != nil:
		return change, ctx.Err()
	default:
		return change, iam.Errorf(iam.Unreachable, "the setting is saved, but %s was not back with it after %s",
			c.endpoint, restartLimit).
			WithHint("Read the server's log.")
	}
}

func (c *Client) restart(ctx context.Context) error {
	reply, err := get(ctx, c, wire.ControlService, url.Values{"action": {"restart"}, "type": {"2"}})
	for _, node := range reply.Results {
		if node.Error != "" && err == nil {
			err = iam.Errorf(iam.Failed, "%s: %s", node.Host, node.Error)
		}
	}
	return err
}

// knowsRole reports whether MinIO has loaded a role, which it does a moment after it reports itself ready.
// It looks at the role before the token, so a sign-in with none that is valid tells.
func (c *Client) knowsRole(ctx context.Context, roleARN string) (bool, error) {
	if roleARN == "" {
		return true, nil
	}
	query := url.Values{
		"Action":           {"AssumeRoleWithWebIdentity"},
		"Version":          {wire.STSVersion},
		"RoleArn":          {roleARN},
		"WebIdentityToken": {"rcadm-probe"},
	}
	request, err := c.endpoint.NewRequest(ctx, http.MethodPost, "/", query, nil)
	if err != nil {
		return false, err
	}
	reply, err := c.endpoint.Send(request, true)
	if err != nil {
		return false, err
	}
	failure := c.endpoint.Failure(reply)
	return !errors.Is(failure, iam.NotReady) && !strings.Contains(failure.Message, wire.UnknownRoleWords), nil
}
