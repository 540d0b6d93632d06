package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const attemptTimeout = 10 * time.Second

// Receiver is the URL that posts go to. Any part of it may be a secret, so no
// error repeats the URL, a library's message or the receiver's own words.
type Receiver struct {
	url    string
	client http.Client
}

// NewReceiver checks a URL.
func NewReceiver(address string) (*Receiver, error) {
	if parsed, err := url.Parse(address); err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("not a URL such as https://HOST/PATH")
	}
	return &Receiver{address, http.Client{
		Timeout: attemptTimeout,
		// Most redirects turn a POST into a GET, which would succeed and deliver nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// post makes one attempt. Its error ends the sentence "The webhook", and tells
// backoff whether and when to try again.
func (r *Receiver) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.New("has a URL that cannot be used"))
	}
	request.Close = true // posts are too rare for an idle connection to be trusted
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "hotkey")
	response, err := r.client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	response.Body.Close()

	code := response.StatusCode
	refusal := fmt.Errorf("answered %d %s", code, http.StatusText(code))
	switch seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); {
	case code/100 == 2:
		return nil
	case code < 500 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests:
		return backoff.Permanent(refusal)
	case seconds > 0:
		return fmt.Errorf("%w (%w)", refusal, backoff.RetryAfter(int(seconds)))
	}
	return refusal
}

func withoutURL(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("has a host name that did not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("has a certificate that is not trusted for its host")
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return fmt.Errorf("cannot be reached: %w", call.Err)
	}
	if os.IsTimeout(err) || errors.Is(err, context.Canceled) {
		return errors.New("did not answer in time")
	}
	return errors.New("gave no answer in the protocol of its URL")
}
