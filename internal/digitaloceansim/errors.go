package digitaloceansim

import (
	"fmt"
	"net/http"
	"time"
)

type apiError struct {
	status     int
	retryAfter time.Duration

	ID      string `json:"id"`
	Message string `json:"message"`
}

func (e *apiError) Error() string { return e.Message }

var errNotFound = &apiError{status: http.StatusNotFound, ID: "not_found", Message: "The resource you requested could not be found."}

func invalid(format string, args ...any) error {
	return &apiError{status: http.StatusUnprocessableEntity, ID: "unprocessable_entity", Message: fmt.Sprintf(format, args...)}
}

func forbidden(message string) error {
	return &apiError{status: http.StatusForbidden, ID: "forbidden", Message: message}
}

func conflict(message string) error {
	return &apiError{status: http.StatusConflict, ID: "conflict", Message: message}
}
