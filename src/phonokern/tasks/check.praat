# Steps through check.csv, with the sound and the TextGrid of each place open.
# In Praat, choose Open Praat script... from the Praat menu, and then Run.
#
# A TextGrid that you change is saved here and beside its audio, where `phonokern train` and
# `phonokern align` look for corrections. A different file that was there is kept as a .bak file.

context = 0.8
; A spreadsheet may have rounded the times.
rounding = 0.001

@readList
if places = 0
    removeObject: list
    exitScript: "There is nothing to check."
endif

opened$ = ""
place = 1
while place >= 1 and place <= places
    @show: place
    beginPause: "Place " + string$ (place) + " of " + string$ (places)
        comment: show.title$
        comment: show.reason$
        if show.note$ <> ""
            comment: "Your note: " + show.note$
        endif
        comment: "Correct it in the TextGrid window, and go on."
        comment: """It is right"" vouches for every boundary in the selection shown."
        natural: "Next place", string$ (place + 1)
    clicked = endPause: "Finish", "Back", "It is right", "Next", 4, 1
    if clicked = 3
        @markChecked: show.start - rounding, show.end + rounding
    endif
    @save
    if clicked = 1
        appendInfoLine: "You stopped at place ", place, " of ", places, "."
        place = 0
    elsif clicked = 2
        place = max (place - 1, 1)
    else
        place = next_place
    endif
endwhile
@close
removeObject: list

procedure readList
    .header$ = extractLine$ (readFile$ ("check.csv"), "")
    ; Excel saves with semicolons where the decimal mark is a comma.
    if index (.header$, ";")
        .all = Read Table from semicolon-separated file: "check.csv"
    else
        .all = Read Table from comma-separated file: "check.csv"
    endif
    Set column label (index): 1, "recording"
    list = nowarn Extract rows where column (text): "kind", "is not equal to", "settled"
    places = Get number of rows
    removeObject: .all
endproc

procedure cell: .row, .column$
    selectObject: list
    .text$ = Get value: .row, .column$
    ; An apostrophe keeps a spreadsheet from running a cell as a formula.
    .text$ = replace_regex$ (.text$, "^'([=+@-])", "\1", 1)
    .number = number (replace$ (.text$, ",", ".", 1))
endproc

procedure show: .row
    @cell: .row, "file"
    .audio$ = cell.text$
    @cell: .row, "recording"
    .name$ = cell.text$
    @cell: .row, "start"
    .start = cell.number
    @cell: .row, "end"
    .end = cell.number
    @cell: .row, "speaker"
    speaker$ = cell.text$
    @cell: .row, "note"
    .note$ = cell.text$
    @cell: .row, "reason"
    .reason$ = cell.text$
    @cell: .row, "label"
    .title$ = .name$ + ", at " + fixed$ (.start, 2) + " s:  " + cell.text$
    if .name$ <> opened$
        @close
        @open: .name$, .audio$
    endif
    editor: grid
        Zoom: .start - context, .end + context
        Select: .start, .end
    endeditor
endproc

procedure open: .name$, .audio$
    result$ = .name$ + ".TextGrid"
    beside$ = replace_regex$ (.audio$, "\.[^./]*$", "", 1) + ".TextGrid"
    if .audio$ = "" or not fileReadable (.audio$) or not fileReadable (result$)
        exitScript: "Cannot find the audio or the TextGrid of ", .name$, ". Run align again."
    endif
    if index_regex (.audio$, "(?i\.(wav|flac|aiff?)$)")
        sound = Open long sound file: .audio$
    else
        sound = Read from file: .audio$
    endif
    grid = Read from file: result$
    needsBackup = 0
    if fileReadable (beside$)
        .theirs = Read from file: beside$
        needsBackup = not objectsAreIdentical (grid, .theirs)
        @addMissingTiers: .theirs
        removeObject: .theirs
    endif
    selectObject: grid
    saved = Copy: "saved"
    selectObject: sound, grid
    View & Edit
    opened$ = .name$
endproc

# A result may have been written without the user's tiers, which must stay beside the audio.
procedure addMissingTiers: .theirs
    selectObject: .theirs
    .count = Get number of tiers
    for .tier to .count
        selectObject: .theirs
        .name$ = Get tier name: .tier
        @findTier: .name$
        if findTier.number = 0 and .name$ <> "check"
            selectObject: .theirs
            .one = Extract one tier: .tier
            plusObject: grid
            .merged = Merge
            removeObject: grid, .one
            grid = .merged
        endif
    endfor
endproc

procedure findTier: .name$
    selectObject: grid
    .count = Get number of tiers
    .number = 0
    for .tier to .count
        .own$ = Get tier name: .tier
        if .own$ = .name$
            .number = .tier
        endif
    endfor
endproc

procedure markChecked: .start, .end
    @findTier: speaker$ + " - words"
    .name$ = if findTier.number then speaker$ + " - checked" else "checked" fi
    @findTier: .name$
    .tier = findTier.number
    if .tier = 0
        .tier = findTier.count + 1
        Insert interval tier: .tier, .name$
    endif
    .first = Get start time
    .last = Get end time
    .edges# = {max (.start, .first), min (.end, .last)}
    for .side to 2
        .taken = Get interval edge from time: .tier, .edges# [.side]
        if not .taken
            .interval = Get interval at time: .tier, .edges# [.side]
            .label$ = Get label of interval: .tier, .interval
            Insert boundary: .tier, .edges# [.side]
            Set interval text: .tier, .interval + 1, .label$
        endif
    endfor
    .from = Get high interval at time: .tier, .edges# [1]
    .to = Get low interval at time: .tier, .edges# [2]
    for .interval from .from to .to
        Set interval text: .tier, .interval, "ok"
    endfor
endproc

procedure save
    if not objectsAreIdentical (grid, saved)
        if needsBackup
            .number = 1
            while fileReadable (beside$ + "." + string$ (.number) + ".bak")
                .number += 1
            endwhile
            .theirs = Read from file: beside$
            .backup$ = beside$ + "." + string$ (.number) + ".bak"
            Save as text file: .backup$
            appendInfoLine: "The TextGrid that was beside the audio is kept as ", .backup$
            removeObject: .theirs
            needsBackup = 0
        endif
        removeObject: saved
        selectObject: grid
        Save as text file: beside$
        Save as text file: result$
        saved = Copy: "saved"
    endif
endproc

procedure close
    if opened$ <> ""
        removeObject: sound, grid, saved
        opened$ = ""
    endif
endproc
