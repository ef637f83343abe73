-- Written by `dshfs setup nvim`; `dshfs setup nvim --remove` takes it out. It needs Neovim 0.11 or later.
-- It attaches `dshfs lsp` to every file, so that agents' changes appear in unsaved text.
local program = "dshfs"

if vim.fn.has("nvim-0.11") == 0 or vim.fn.executable(program) == 0 then
  return
end

local handlers = {}

-- Neovim's own handler skips the check of the version until it has reported a first change.
handlers["workspace/applyEdit"] = function(_, params)
  local change = params.edit.documentChanges[1]
  local buffer = vim.uri_to_bufnr(change.textDocument.uri)
  if vim.lsp.util.buf_versions[buffer] ~= change.textDocument.version then
    return { applied = false }
  end
  for i = #change.edits, 1, -1 do
    local edit = change.edits[i]
    local first, last = edit.range.start, edit.range["end"]
    if first.character == 0 and last.character == 0 then
      -- apply_text_edits would leave an empty line after one that is added at the end.
      local lines = vim.split(edit.newText, "\r?\n")
      table.remove(lines)
      local isEmpty = vim.api.nvim_buf_line_count(buffer) == 1 and vim.fn.getbufoneline(buffer, 1) == ""
      vim.api.nvim_buf_set_lines(buffer, isEmpty and 0 or first.line, isEmpty and 1 or last.line, false, lines)
    else
      vim.lsp.util.apply_text_edits({ edit }, buffer, "utf-16")
    end
  end
  return { applied = true }
end

handlers["dshfs/reload"] = function(_, params)
  local buffer = vim.uri_to_bufnr(params.uri)
  if not vim.bo[buffer].modified then
    vim.cmd.checktime(tostring(buffer))
  end
end

-- The question takes the keyboard, so it waits until the person has stopped typing and left insert mode.
handlers["window/showMessageRequest"] = function(_, params)
  local request = coroutine.running()
  local function ask()
    vim.ui.select(params.actions, {
      prompt = params.message,
      format_item = function(action)
        return action.title
      end,
    }, vim.schedule_wrap(function(action)
      coroutine.resume(request, action or vim.NIL)
    end))
  end
  if vim.fn.mode():match("[iR]") then
    vim.api.nvim_create_autocmd("InsertLeave", { once = true, callback = vim.schedule_wrap(ask) })
  else
    vim.schedule(ask)
  end
  return coroutine.yield()
end

local group = vim.api.nvim_create_augroup("dshfs", {})

-- Neovim would offer to load a changed file over the unsaved text, although that has the change already.
handlers["dshfs/merged"] = function(_, params)
  local buffer = vim.uri_to_bufnr(params.uri)
  vim.api.nvim_clear_autocmds({ group = group, buffer = buffer })
  vim.api.nvim_create_autocmd("FileChangedShell", {
    group = group,
    buffer = buffer,
    once = true,
    callback = function()
      local modified = (vim.uv.fs_stat(vim.uri_to_fname(params.uri)) or {}).mtime
      local merged = modified and string.format("%d%09d", modified.sec, modified.nsec) == params.modified
      vim.v.fcs_choice = merged and "" or "ask"
    end,
  })
end

-- Neovim's own announcement names the file that the buffer had at first, which is wrong after :saveas.
vim.api.nvim_create_autocmd("BufWritePre", {
  group = group,
  callback = function(event)
    local client = vim.lsp.get_clients({ name = "dshfs", bufnr = event.buf })[1]
    if client and event.match == vim.api.nvim_buf_get_name(event.buf) then
      local params = { textDocument = { uri = vim.uri_from_bufnr(event.buf) }, reason = 1 }
      client:request_sync("textDocument/willSaveWaitUntil", params, 1000, event.buf)
    end
  end,
})

vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile", "BufWritePost" }, {
  group = group,
  callback = function(event)
    if vim.bo[event.buf].buftype ~= "" or not vim.fs.root(event.buf, { ".dshfs", ".git" }) then
      return
    end
    vim.lsp.start({
      name = "dshfs",
      cmd = { program, "lsp" },
      init_options = { reloads = true },
      handlers = handlers,
      flags = { debounce_text_changes = 0 },
      on_init = function(client)
        client.server_capabilities.textDocumentSync.willSaveWaitUntil = false
      end,
      on_attach = function(client)
        vim.diagnostic.config({ virtual_text = true, update_in_insert = true }, vim.lsp.diagnostic.get_namespace(client.id))
        if vim.lsp.codelens.enable then
          vim.lsp.codelens.enable(true, { client_id = client.id })
        end
      end,
    }, { bufnr = event.buf })
  end,
})
