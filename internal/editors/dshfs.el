;;; dshfs.el --- Agents' changes appear in unsaved text  -*- lexical-binding: t -*-

;; Written by `dshfs setup emacs'; `dshfs setup emacs --remove' takes it out.  It needs Emacs 27 or later.
;; Eglot allows one server for each buffer, so this is a small client of its own for `dshfs lsp'.

;;; Code:

(require 'jsonrpc)
(require 'seq)
(require 'url-util)

(defvar dshfs-program "dshfs")
(defvar dshfs--server nil)
(defvar-local dshfs--uri nil)
(defvar-local dshfs--file nil "The file that the server takes the buffer for.")
(defvar-local dshfs--sent nil "The version of the buffer that the server has.")

(defun dshfs--notify (method &rest params)
  (when (jsonrpc-running-p dshfs--server)
    (jsonrpc-notify dshfs--server method params)))

(defun dshfs--text ()
  (save-restriction (widen) (buffer-substring-no-properties (point-min) (point-max))))

(defun dshfs--report ()
  "Send the buffer's text, if it has changed."
  (when (and dshfs--uri (not (equal dshfs--file buffer-file-name))) ; as after `write-file'
    (dshfs--close)
    (dshfs--open))
  (when (and dshfs--uri (not (eql dshfs--sent (buffer-chars-modified-tick))))
    (setq dshfs--sent (buffer-chars-modified-tick))
    (dshfs--notify :textDocument/didChange :textDocument (list :uri dshfs--uri :version dshfs--sent)
                   :contentChanges (vector (list :text (dshfs--text))))))

(defun dshfs--report-all ()
  (dolist (buffer (buffer-list))
    (with-current-buffer buffer (dshfs--report))))

(defun dshfs--buffer (uri)
  (let ((file (decode-coding-string (url-unhex-string (encode-coding-string (substring uri (length "file://")) 'utf-8)) 'utf-8)))
    (seq-find (lambda (buffer) (and (equal (buffer-local-value 'dshfs--file buffer) file) (equal (buffer-file-name buffer) file)))
              (buffer-list))))

(defun dshfs--point (position)
  "The server's edits begin and end at the start or at the end of a line."
  (goto-char (point-min))
  (forward-line (plist-get position :line))
  (if (zerop (plist-get position :character)) (point) (line-end-position)))

(defun dshfs--apply (change)
  "Make CHANGE, unless a key has been typed since the server made it."
  (let* ((document (plist-get change :textDocument))
         (buffer (dshfs--buffer (plist-get document :uri))))
    (when (and buffer (eql (plist-get document :version) (buffer-chars-modified-tick buffer)))
      (with-current-buffer buffer
        (undo-boundary)
        ;; With no file name, Emacs does not ask whether to edit a buffer whose file has changed.
        (let ((buffer-file-name nil) (buffer-file-truename nil))
          (save-excursion
            (save-restriction
              (widen)
              (dolist (edit (reverse (append (plist-get change :edits) nil)))
                (let ((range (plist-get edit :range)))
                  (delete-region (dshfs--point (plist-get range :start)) (dshfs--point (plist-get range :end)))
                  (insert (plist-get edit :newText)))))))
        (undo-boundary)
        (dshfs--report)
        t))))

(defun dshfs--on-request (_server method params)
  (pcase method
    ('workspace/applyEdit
     (list :applied (or (dshfs--apply (aref (plist-get (plist-get params :edit) :documentChanges) 0)) :json-false)))
    ('window/showMessageRequest
     ;; A prompt would take the keys that the person is typing.
     (message "%s\nM-x dshfs-act answers." (plist-get params :message))
     nil)))

(defun dshfs--on-notification (_server method params)
  (let ((buffer (and (plist-get params :uri) (dshfs--buffer (plist-get params :uri)))))
    (pcase method
      ('window/showMessage (message "%s" (plist-get params :message)))
      ((and 'dshfs/reload (guard buffer))
       (with-current-buffer buffer
         (unless (buffer-modified-p) (revert-buffer t t t))))
      ((and 'dshfs/merged (guard buffer))
       (with-current-buffer buffer
         (set-visited-file-modtime (cons (string-to-number (plist-get params :modified)) 1000000000)))))))

(defun dshfs--document () (list :textDocument (list :uri dshfs--uri)))

(defun dshfs--will-save ()
  (dshfs--report)
  (when dshfs--uri
    (ignore-errors (jsonrpc-request dshfs--server :textDocument/willSaveWaitUntil (append (dshfs--document) '(:reason 1)) :timeout 1))))

(defun dshfs--did-save ()
  (dshfs--report)
  (when dshfs--uri (apply #'dshfs--notify :textDocument/didSave (dshfs--document))))

(defun dshfs--close ()
  (when dshfs--uri (apply #'dshfs--notify :textDocument/didClose (dshfs--document)))
  (setq dshfs--uri nil dshfs--file nil))

(defun dshfs--reverted ()
  "Reading a file into an empty buffer does not change its version."
  (setq dshfs--sent nil)
  (dshfs--report))

(defun dshfs-act ()
  "Answer an overlap, or see who made the change at point and undo it."
  (interactive)
  (dshfs--report)
  (let* ((position (list :line (1- (line-number-at-pos nil t)) :character 0))
         (params (append (dshfs--document) (list :range (list :start position :end position) :context '(:diagnostics []))))
         (actions (mapcar (lambda (action) (cons (plist-get action :title) (plist-get action :command)))
                          (jsonrpc-request dshfs--server :textDocument/codeAction params))))
    (unless actions (user-error "No agent has changed this line"))
    (jsonrpc-async-request dshfs--server :workspace/executeCommand (cdr (assoc (completing-read "dshfs: " actions nil t) actions)))))

(defun dshfs--start ()
  (setq dshfs--server
        (make-instance 'jsonrpc-process-connection
                       :name "dshfs" :request-dispatcher #'dshfs--on-request :notification-dispatcher #'dshfs--on-notification
                       :events-buffer-scrollback-size 0
                       :process (lambda ()
                                  (make-process :name "dshfs" :command (list dshfs-program "lsp") :connection-type 'pipe
                                                :coding 'utf-8-emacs-unix :noquery t :stderr (get-buffer-create "*dshfs stderr*")))))
  (jsonrpc-request dshfs--server :initialize
                   '(:processId nil :rootUri nil :initializationOptions (:reloads t)
                     :capabilities (:workspace (:workspaceEdit (:documentChanges t)))))
  (run-with-idle-timer 0.1 t #'dshfs--report-all))

(defun dshfs--open ()
  (when (and buffer-file-name (not dshfs--uri) (not (file-remote-p buffer-file-name)) (executable-find dshfs-program)
             (or (locate-dominating-file buffer-file-name ".dshfs") (locate-dominating-file buffer-file-name ".git")))
    (unless dshfs--server (dshfs--start))
    (setq dshfs--uri (concat "file://" (mapconcat #'url-hexify-string (split-string buffer-file-name "/") "/"))
          dshfs--file buffer-file-name
          dshfs--sent (buffer-chars-modified-tick))
    (dshfs--notify :textDocument/didOpen :textDocument (list :uri dshfs--uri :languageId "" :version dshfs--sent :text (dshfs--text)))
    (add-hook 'before-save-hook #'dshfs--will-save 90 t)
    (add-hook 'after-save-hook #'dshfs--did-save nil t)
    (add-hook 'after-revert-hook #'dshfs--reverted nil t)
    (add-hook 'change-major-mode-hook #'dshfs--close nil t)
    (add-hook 'kill-buffer-hook #'dshfs--close nil t)))

;; A new major mode drops the buffer's own variables and hooks, and visiting a file sets one.
(add-hook 'after-change-major-mode-hook #'dshfs--open)

(provide 'dshfs)
;;; dshfs.el ends here
